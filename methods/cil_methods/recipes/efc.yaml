title: EFC++
summary: EFC++. Holds the directions of the embedding that matter, and rebalances the head on the classes' Gaussians.
citation: Magistri et al., EFC++ - Elastic Feature Consolidation with Prototype Re-balancing for Cold Start Exemplar-free Incremental Learning, 2025
stores: each class's mean and covariance, a feature matrix and a teacher
steps: 7800  # 100 epochs of batches of 64, on 10 classes of CIFAR-100
head: {name: linear, bias: false}
parts:
  rotations: {later_tasks: false}
  later_tasks: {lr_factor: 0.1}
  fixed_batch_norm: {}
  feature_matrix_penalty: {}
  class_gaussians: {views: augmented}
  matrix_drift: {stage_epochs: 1000000}  # once, after the task
  head_rebalancing: {}
train: {weight_decay: 2e-4, lr_scale: {old_classes: 0}}
# From simomagi/elastic_feature_consolidation, for CIFAR-100.
paper_schedule: &from_scratch
  epochs: 100
  optimizer: adam
  lr: 1e-3
  batch_size: 64
  schedule: constant
  first_task: {milestones: [45, 90]}
  repeat_to_steps: 7900
# The authors have none. They slow the backbone as much in their later tasks on ImageNet.
pretrained_schedule: {<<: *from_scratch, lr_scale: {backbone: 0.1}}
search:
  feature_matrix_penalty.weight: {loguniform: [1, 100]}
