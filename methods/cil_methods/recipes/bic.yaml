extends: schedules/pilot.yaml
title: BiC
summary: Stored images and distillation, then a scale and a shift of the new logits, fitted on held-out images.
citation: Wu et al., Large Scale Incremental Learning, CVPR 2019
stores: images, a teacher, and two numbers for each class
parts:
  cross_entropy: {classes: seen}
  rehearsal: {}
  bias_correction: {}
# The authors', as Mammoth and FACIL repeat it.
paper_schedule: {epochs: 250, optimizer: sgd, lr: 0.1, batch_size: 128, milestones: [100, 150, 200], weight_decay: 2e-4}
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
