title: PASS
summary: Replays old classes as fixed Gaussians of embeddings, with rotation labels and feature distillation.
citation: Zhu et al., Prototype Augmentation and Self-Supervision for Incremental Learning, CVPR 2021
stores: class means and radii, and a teacher
steps: 4000  # 101 epochs of batches of 64, on 5 classes of CIFAR-100
parts:
  cross_entropy: {classes: seen, temperature: 0.1}
  rotations: {}
  feature_distillation: {}
  gaussian_replay: {spread: first_task}
train: {weight_decay: 2e-4}
# From Impression2805/CVPR21_PASS, for CIFAR-100.
paper_schedule: &from_scratch
  epochs: 101
  optimizer: adam
  lr: 1e-3
  batch_size: 64
  schedule: step
  step_epochs: 45
  repeat_to_steps: 4040
# The authors have none. Their losses are scaled for Adam, so we keep it and slow the backbone.
pretrained_schedule: {<<: *from_scratch, lr_scale: {backbone: 0.1}}
search:
  feature_distillation.weight: {loguniform: [0.1, 30]}
# A prototype head reads patches, so it cannot be shown an embedding. This form is ours, and not the paper's.
on_prototypes:
  without: [rotations, gaussian_replay, bias_compensation]
  parts:
    cross_entropy: {classes: task, temperature: 1}
    patch_replay: {}
    replay_calibration: {}
