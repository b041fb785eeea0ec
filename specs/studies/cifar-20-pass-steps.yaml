# PASS with its paper's settings and its 4,040 optimiser steps a task, on the classes of cifar-20 and a small network.
extends: cifar-20.yaml
name: cifar-20-pass-steps
dataset: {validation: 0}
scenario: {first_task: 10, tasks: 3}
backbone: resnet10_quick
train:
  epochs: 101
  first_task: {epochs: 51, step_epochs: 23}
  optimizer: adam
  lr: 1e-3
  schedule: step
  step_epochs: 45
  step_factor: 0.1
  patience: null
  augment: {brightness: 0.247}
options:
  rotations: {per_image: 1}
methods:
  - pass
  # PASS without its replay and its distillation, and with nothing retuned: fine-tuning as papers print it.
  - {use: finetune, parts: {rotations: {}, cross_entropy: {classes: seen, temperature: 0.1}}}
  - {use: ncm, parts: {rotations: {}, cross_entropy: {temperature: 0.1}}}
seeds: [0]
