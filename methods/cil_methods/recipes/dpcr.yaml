extends: schedules/pycil.yaml
title: DPCR
summary: LwF on a cosine head, predicting by a ridge fit to class statistics that a linear map carries between tasks.
citation: He et al., Semantic Shift Estimation via Dual-Projection and Classifier Reconstruction for Exemplar-Free Class-Incremental Learning, ICML 2025
stores: each class's Gram matrix and sum of embeddings, and a teacher
steps: 4000  # 100 epochs of batches of 128, on 10 classes of CIFAR-100
head: {name: cosine, initial_scale: 1}
parts:
  logit_distillation: {weight: 10}
  reconstructed_ridge: {}
# From RHe502/ICML25-DPCR, for CIFAR-100.
paper_schedule:
  epochs: 100
  lr: 0.05
  milestones: [45, 90]
  augment: {auto_augment: cifar10}
  first_task: {lr: 0.1, milestones: [60, 120, 160]}
search:
  logit_distillation.weight: {loguniform: [0.1, 30]}
  reconstructed_ridge.ridge: {loguniform: [1, 3000]}
