extends: schedules/pilot.yaml
title: GDumb
summary: For each task, a new network learns all classes so far from a small, balanced memory alone.
citation: Prabhu et al., GDumb - A Simple Approach that Questions Our Progress in Continual Learning, ECCV 2020
stores: images
parts:
  memory_only: {}
# One pass over the memory is only a few batches.
train: {repeats: 10}
# From drimpossible/GDumb, for CIFAR-100. After the warm-up, the eighth cosine ends with the last pass.
paper_schedule:
  epochs: 256
  repeats: 1
  optimizer: sgd
  lr: 0.05
  batch_size: 16
  schedule: warm_restarts
  warmup_epochs: 1
  restarts: {floor: 0.01}
  weight_decay: 1e-6
  clip_norm: 10
  augment: {cutmix: 1}
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
