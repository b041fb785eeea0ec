extends: icicle_paper.yaml
title: ICICLE (as coded)
summary: ICICLE as its authors' code runs it, except that compensation never sees test images.
stores: a teacher
steps: 10600  # 21 epochs of batches of 80
parts:
  cross_entropy: {classes: task}
  prototype_costs: {rivals: seen}
  prototype_initialisation: {closeness: mean_under_quantile, share: 0.9}
  # The code keeps the positions above the 0.03 quantile, which are 47 of 49.
  interpretability_regulariser: {norm: l2, mask_share: 0.96}
  warm_up: {holds_only_weights: true}
  projection: {restarts_validation: true, at_end: false}
train:
  lr_scale: {shared: 3, new_classes: 3, old_classes: 1}
  weight_decay: 1e-3
  decay_scale: {new_classes: 0, old_classes: 0}
  schedule: plateau
  step_factor: 0.33333333
paper_schedule: {epochs: 21, batch_size: 80, repeat_to_steps: 10650}  # from the README of gmum/ICICLE
