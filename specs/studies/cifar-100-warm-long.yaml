# Drift fusion against PASS in the paper's split of CIFAR-100, with 2,000 optimiser steps a later task on a small network.
# Both have the weights and the rate of PASS's code, and nothing is tuned. See docs/evidence.md.
name: cifar-100-warm-long
dataset: {name: folder, root: "${CIL_DATA}/cifar100", image_size: 32}
scenario: {first_task: 50, tasks: 11, order: 1993}
backbone: resnet10_quick
train:
  epochs: 50
  first_task: {epochs: 20, step_epochs: 9}
  batch_size: 64
  optimizer: adam
  lr: 1e-3
  weight_decay: 2e-4
  schedule: step
  step_epochs: 23
  step_factor: 0.1
  augment: {crop_padding: 4, brightness: 0.247}
options:
  rotations: {per_image: 1}
  # PASS gets drift fusion's radius for each class, so that the two differ in the moved means alone.
  gaussian_replay: {spread: per_class}
  learned_drift: {stage_epochs: 10, first_iterations: 100, feature_images: 1024, semantic_images: 256}
methods: [drift_fusion, pass]
seeds: [0, 1, 2]
