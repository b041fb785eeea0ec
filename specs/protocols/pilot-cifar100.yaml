# PILOT's CIFAR-100 in 10 tasks, with the schedule of its fine-tuning and iCaRL. Its other methods each set their own.
name: pilot-cifar100
dataset: {name: cifar100, image_size: 224, resize: 256, interpolation: bicubic, validation: 0}
scenario: {tasks: 10, order: seed}
seeds: [1993]
backbone:
  name: vit_base_patch16_224.augreg2_in21k_ft_in1k   # what timm 1.0 gives PILOT's name; timm 0.6 gave .augreg_in21k_ft_in1k
  pool: model
  normalize: false
train:
  optimizer: sgd
  batch_size: 128
  epochs: 20
  lr: 1e-3
  schedule: constant   # its milestones all lie past the last epoch
  weight_decay: 2e-4
  first_task: {weight_decay: 5e-4}
  augment: {resized_crop: {scale: [0.05, 1]}}
options:
  rehearsal: {total: 2000}
methods: [simplecil]
