# Mammoth's seq-cifar10: 5 tasks in the labels' order. It tunes the rate for each method and size of memory.
name: mammoth-cifar10
dataset: {name: cifar10, validation: 0}
scenario: {tasks: 5, order: labels}
backbone:
  name: resnet18_cifar
  pool: model
  normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.2470, 0.2435, 0.2615]}
train:
  optimizer: sgd
  momentum: 0
  batch_size: 32
  epochs: 50
  lr: 0.1
  schedule: constant
  augment: {crop_padding: 4}
options:
  rehearsal: {total: 500, selection: random}
  gradient_projection: {total: 500}
methods: [replay]
