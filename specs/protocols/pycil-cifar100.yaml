# PyCIL's CIFAR-100 in 10 tasks, with the schedule of its iCaRL. Its other methods each set their own.
# Its ResNet-32 has shortcuts without weights, and ours has FACIL's projections.
name: pycil-cifar100
dataset: {name: cifar100, validation: 0}
scenario: {tasks: 10, order: seed}
seeds: [1993]
backbone:
  name: resnet32
  pool: model
  normalize: {mean: [0.5071, 0.4867, 0.4408], std: [0.2675, 0.2565, 0.2761]}
train:
  optimizer: sgd
  batch_size: 128
  epochs: 170
  lr: 0.1
  milestones: [80, 120]
  weight_decay: 2e-4
  first_task: {epochs: 200, milestones: [60, 120, 170], weight_decay: 5e-4}
  augment: {crop_padding: 4, brightness: 0.247}
options:
  rehearsal: {total: 2000}
methods: [icarl]
