extends: schedules/mammoth.yaml  # the paper's setting is online, with one pass over the images
title: A-GEM
summary: Stored images that are never trained on, but veto the part of each gradient that would raise their loss.
citation: Chaudhry et al., Efficient Lifelong Learning with A-GEM, ICLR 2019
stores: images
parts:
  cross_entropy: {classes: seen}
  gradient_projection: {}
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
