extends: schedules/mammoth.yaml  # the paper's setting is online, with one pass over the images
title: ER-ACE
summary: Replays stored images, while new ones compete only among their own batch's classes.
citation: Caccia et al., New Insights on Reducing Abrupt Representation Change in Online Continual Learning, ICLR 2022
stores: images
head: {name: cosine, scale: fixed}
parts:
  cross_entropy: {classes: seen}
  asymmetric_replay: {}
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
