title: RAPF
summary: A linear adapter on a frozen CLIP, with replay from Gaussians that the classes' names guide.
citation: Huang et al., Class-Incremental Learning with CLIP - Adaptive Representation Adjustment and Parameter Fusion, ECCV 2024
stores: each class's mean and covariance
steps: 750  # 15 epochs of batches of 100, on 10 classes of CIFAR-100
head: {name: text, adapter: true, templates: ["a good photo of a {}."]}
parts:
  cross_entropy: {classes: seen}
  text_guided_replay: {}
  parameter_fusion: {}
# From linlany/RAPF, for CIFAR-100.
train: {optimizer: adam, lr: 1e-3, batch_size: 100, augment: {flip: false}, lr_scale: {backbone: 0}}
paper_schedule: {epochs: 15, milestones: [4, 10], repeat_to_steps: 750}
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
