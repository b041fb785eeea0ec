extends: icicle_paper.yaml
summary: ICICLE as its authors' code runs it, except that compensation never sees test images.
parts:
  cross_entropy: {classes: task}
  prototype_costs: {rivals: seen}
  prototype_initialisation: {closeness: mean, share: 0.9}
  interpretability_regulariser: {norm: l2, mask_share: 0.97}
train:
  lr_scale: {shared: 3, new_classes: 3, old_classes: 1}
  schedule: plateau
  step_factor: 0.333  # FACIL's, on which the code is built
