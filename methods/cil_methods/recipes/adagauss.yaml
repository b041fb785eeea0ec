extends: schedules/adagauss.yaml
title: AdaGauss
summary: Predicts by the classes' Gaussians, whose means and covariances it carries along as the backbone changes.
citation: Rypeść et al., Task-recency bias strikes back - Adapting covariances in Exemplar-Free Class Incremental Learning, NeurIPS 2024
stores: each class's mean and covariance, and a teacher
steps: 3800  # 200 epochs of batches of 256, on 10 classes of CIFAR-100
head: bottleneck
parts:
  rotations: {later_tasks: false}
  later_tasks: {lr_factor: 0.1}
  anti_collapse: {}
  projected_distillation: {}
  class_gaussians: {views: mirrored}
  gaussian_transport: {}
  gaussian_distance: {}
train: {optimizer: sgd, lr: 0.1, batch_size: 256, weight_decay: 5e-4, clip_norm: 1, lr_scale: {old_classes: 0}}
search:
  projected_distillation.weight: {loguniform: [1, 100]}
