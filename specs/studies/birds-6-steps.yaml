# Rehearsal on a small folder, in which six epochs are six optimiser steps a task, and with more. See docs/evidence.md.
name: birds-6-steps
dataset: {name: folder, root: "${CIL_DATA}/birds60", image_size: 64}
scenario:
  tasks: 3
  order: [Anna_Hummingbird, Baltimore_Oriole, Barn_Swallow, Bay_breasted_Warbler, Belted_Kingfisher, Black_and_white_Warbler]
backbone: resnet18.a1_in1k
train: {epochs: 6}
matrix: {train.repeats: [1, 10]}
methods: [finetune, replay, derpp, podnet]
seeds: [0]
