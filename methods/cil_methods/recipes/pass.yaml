summary: Replays old classes as fixed Gaussians of embeddings, with rotation labels and feature distillation.
citation: Zhu et al., Prototype Augmentation and Self-Supervision for Incremental Learning, CVPR 2021
parts:
  cross_entropy: {classes: seen, temperature: 0.1}
  rotations: {}
  feature_distillation: {}
  gaussian_replay: {}
train: {weight_decay: 2e-4}
search:
  feature_distillation.weight: {loguniform: [0.1, 30]}
