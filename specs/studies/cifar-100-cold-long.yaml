# Drift fusion against PASS on CIFAR-100 in 10 tasks of 10, with 2,000 optimiser steps a later task on a small network.
# Both run at two weights of the distillation: that of PASS's code, and a tenth of it. See docs/evidence.md.
name: cifar-100-cold-long
dataset: {name: folder, root: "${CIL_DATA}/cifar100", image_size: 32, hold_out: true}
scenario: {tasks: 10, order: 1993}
backbone: resnet10_quick
train:
  epochs: 22
  batch_size: 48
  first_task: {epochs: 40, batch_size: 128}
  optimizer: adam
  lr: 5e-3
  weight_decay: 2e-4
  augment: {crop_padding: 2}
options:
  rotations: {per_image: 1}
  later_tasks: {lr_factor: 0.2}   # which gives the rate of PASS's code
  gaussian_replay: {weight: 2, spread: per_class}
  learned_drift: {stage_epochs: 4, first_iterations: 100, feature_images: 1024, semantic_images: 256}
methods:
  - {use: drift_fusion, parts: &usual {later_tasks: {}}}
  - {use: pass, parts: *usual}
  - {use: drift_fusion, label: drift_fusion at weight 1, parts: &weak {later_tasks: {}, feature_distillation: {weight: 1}}}
  - {use: pass, label: pass at weight 1, parts: *weak}
seeds: [0, 1, 2]
