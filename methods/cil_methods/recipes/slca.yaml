title: SLCA
summary: Fine-tunes the backbone slowly, and aligns the head on draws from each class's Gaussian.
citation: Zhang et al., SLCA - Slow Learner with Classifier Alignment for Continual Learning on a Pre-trained Model, ICCV 2023
stores: each class's mean and covariance, and a second head
head: {initial_weights: normal}   # GengDavid/SLCA, convs/linears.py
parts:
  class_gaussians: {}
  head_alignment: {}
train: {optimizer: sgd, lr: 0.01, batch_size: 128, weight_decay: 5e-4, lr_scale: {backbone: 0.01, old_classes: 0}}
paper_schedule: {epochs: 20, milestones: [18]}   # GengDavid/SLCA, exps/slca/slca_cifar.json
search:
  train.lr: {loguniform: [1e-3, 0.1]}
