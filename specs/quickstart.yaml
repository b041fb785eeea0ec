# A first run: 16-pixel handwritten digits, which need no download. It shows the machinery, not the methods' merits.
name: quickstart
dataset: digits
scenario: {order: sorted, first_task: 4, tasks: 4}
backbone: resnet32
train: {epochs: 6, batch_size: 32}
options:
  protopnet: {depth: 64, prototypes_per_class: 4}
  learned_drift: {first_iterations: 300, stage_iterations: 30, semantic_images: 128}
methods:
  - finetune
  - replay
  - {use: icicle, train: {lr_scale: {backbone: 1}}}  # the backbone starts from scratch here
  - {use: drift_fusion, without: [rotations]}        # a turned 6 is a 9
