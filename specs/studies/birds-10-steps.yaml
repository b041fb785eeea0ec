# ICICLE's two presets with as many optimiser steps as in the paper, and with one pass an epoch, on what two cores allow.
name: birds-10-steps
dataset: {name: folder, root: "${CIL_DATA}/birds60", image_size: 128, validation: 0.2, hold_out: true}
scenario:
  tasks: 2
  order: [
    Anna_Hummingbird, Baltimore_Oriole, Barn_Swallow, Bay_breasted_Warbler, Belted_Kingfisher,
    Black_and_white_Warbler, Black_capped_Vireo, Black_throated_Sparrow, Blue_Grosbeak, Blue_Jay
  ]
backbone: {name: resnet18.tv_in1k, frozen: [conv1, bn1, layer1, layer2, layer3], frozen_batch_norm: true}
train: {epochs: 26, batch_size: 8}
options: {warm_up: {epochs: 5}}
matrix: {train.repeats: [1, 36]}   # 15 and 540 steps an epoch
methods:
  - icicle_paper
  - {use: icicle_code, train: {epochs: 21}}
  - ncm
