summary: Stored images, and one more backbone for every task. Not Dark Experience Replay.
citation: Yan et al., DER - Dynamically Expandable Representation for Class Incremental Learning, CVPR 2021
head: expanding
parts:
  cross_entropy: {classes: seen}
  rehearsal: {}
  auxiliary_loss: {}
  weight_alignment: {}
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
