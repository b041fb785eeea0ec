# FACIL's defaults on CIFAR-100, in iCaRL's class order and 10 tasks.
# FACIL returns to the best weights at each cut of the rate, and stops after the seventh cut. We do so only at the end.
name: facil-cifar100
dataset: {name: cifar100, validation: 0.1}
scenario: {tasks: 10, order: icarl}
backbone:
  name: resnet32
  pool: model
  normalize: {mean: [0.5071, 0.4866, 0.4409], std: [0.2009, 0.1984, 0.2023]}
train:
  optimizer: sgd
  momentum: 0
  batch_size: 64
  epochs: 200
  lr: 0.1
  schedule: plateau
  step_epochs: 5
  step_factor: 0.333
  patience: 35
  clip_norm: 10000
  augment: {resized_crop: true}   # FACIL pads by 4 pixels before this crop
methods: [finetune]
