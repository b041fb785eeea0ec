extends: schedules/pilot.yaml
title: PODNet
summary: Stored images, several proxies for a class, and distillation of every stage's pooled activity.
citation: Douillard et al., PODNet - Pooled Outputs Distillation for Small-Tasks Incremental Learning, ECCV 2020
stores: images and a teacher
head: proxies
parts:
  rehearsal: {}
  pooled_distillation: {}
  signed_features: {}
  balanced_phase: {share: 0.125, lr_factor: 0.05}  # 20 epochs at 0.005, after 160 at 0.1
train: {lr_scale: {old_classes: 0}}
# From arthurdouillard/incremental_learning.pytorch, for CIFAR-100.
paper_schedule: {epochs: 160, optimizer: sgd, lr: 0.1, batch_size: 128, schedule: cosine, weight_decay: 5e-4}
search:
  pooled_distillation.weight: {loguniform: [0.3, 30]}
