extends: schedules/adagauss.yaml
title: Drift fusion+
summary: AdaGauss's training, with the Gaussians carried by drift fusion's models in closed form and scaled to one volume.
stores: each class's mean and covariance, and a teacher
ours: true
steps: 3800  # as AdaGauss, whose schedule it has
head: bottleneck
parts:
  rotations: {later_tasks: false}
  later_tasks: {lr_factor: 0.1}
  anti_collapse: {}
  projected_distillation: {}
  class_gaussians: {views: mirrored}
  solved_drift: {}
  equal_volume: {}
train: {optimizer: sgd, lr: 0.1, batch_size: 256, weight_decay: 5e-4, clip_norm: 1, lr_scale: {old_classes: 0}}
search:
  projected_distillation.weight: {loguniform: [1, 100]}
