# The release wrote the folder format-2 from this spec. Neither may change.
name: released
dataset: {name: digits, image_size: 8}
scenario: {tasks: 2, classes: 4}
backbone: {name: resnet8, frozen: [conv1, bn1]}
train: {epochs: 1, precision: float32}
options:
  protopnet: {depth: 8, prototypes_per_class: 2}
  random_ridge: {width: 32}
  learned_drift: {first_iterations: 2, stage_iterations: 2}
methods:
  - {use: lwf, search: {logit_distillation.weight: [1, 2]}}
  - {use: ewc, parts: {later_tasks: {}}}
  - lucir
  - ranpac
  - icicle
  - drift_fusion
figures: false
