extends: schedules/pycil.yaml
title: LDC
summary: LwF on a cosine head, predicting by class means that a linear map carries from each task's network to the next.
citation: Gomez-Villa et al., Exemplar-free Continual Representation Learning via Learnable Drift Compensation, ECCV 2024
stores: class means and a teacher
head: {name: cosine, initial_scale: 1}
parts:
  logit_distillation: {weight: 10}
  nearest_mean: {}
  # Nothing trains on the means, so they are moved once, at the end of the task.
  linear_drift: {stage_epochs: 100000}
# From alviur/ldc, for CIFAR-100.
paper_schedule:
  epochs: 100
  lr: 0.05
  milestones: [45, 90]
  augment: {auto_augment: cifar10}
  first_task: {lr: 0.1, milestones: [60, 120, 160]}
search:
  logit_distillation.weight: {loguniform: [0.1, 30]}
