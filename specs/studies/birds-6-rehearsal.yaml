# Why `derpp` and `podnet` trail plain replay on a small folder, with 18 optimiser steps a task. See docs/evidence.md.
name: birds-6-rehearsal
dataset: {name: folder, root: "${CIL_DATA}/birds60", image_size: 64}
scenario:
  tasks: 3
  order: [Anna_Hummingbird, Baltimore_Oriole, Barn_Swallow, Bay_breasted_Warbler, Belted_Kingfisher, Black_and_white_Warbler]
backbone: resnet18.a1_in1k
train: {epochs: 6, repeats: 3}
methods:
  - finetune
  - replay
  - podnet
  - {use: podnet, label: podnet at scale 10, head: {initial_scale: 10}}
  - derpp
  - &fixed {use: derpp, label: derpp with fixed statistics, backbone: {frozen_batch_norm: true}}
  - &heavy {use: derpp, label: derpp with more replay, parts: {dark_replay: {label_weight: 5}}}
  - {<<: [*fixed, *heavy], label: derpp with both}
seeds: [0]
