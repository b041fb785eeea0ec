# A first run that needs no download: four handwritten digits, then three more, then the last three. See docs/evidence.md.
name: quickstart
dataset: {name: scattered_digits, validation: 0.2, hold_out: true}
scenario: {order: sorted, first_task: 4, tasks: 3}
backbone: resnet8
train: {epochs: 21, batch_size: 16, lr: 3e-3, first_task: {epochs: 12, batch_size: 32}}
options:
  protopnet_plus: {prototypes_per_class: 4}
  learned_drift: {first_iterations: 150, stage_iterations: 20, semantic_images: 128}
methods:
  # The rate of the later tasks is what quickstart-search.yaml chose for each.
  - {use: finetune, parts: {later_tasks: {lr_factor: 0.1}}, tuned: &tuned 4 trials on the whole stream}
  - {use: icicle_plus, parts: {later_tasks: {lr_factor: 0.3}}, tuned: *tuned}
  - use: drift_fusion
    parts: {later_tasks: {lr_factor: 1}}
    without: [rotations]  # a turned 6 is a 9
    tuned: *tuned
  - joint
