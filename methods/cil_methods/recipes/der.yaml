extends: schedules/pilot.yaml
title: DER
summary: Stored images, and one more backbone for every task. Dark Experience Replay is derpp.
citation: Yan et al., DER - Dynamically Expandable Representation for Class Incremental Learning, CVPR 2021
stores: images, and a backbone for each task
head: expanding
parts:
  cross_entropy: {classes: seen}
  rehearsal: {}
  auxiliary_loss: {}
  weight_alignment: {}
# From Rhyssiyan/DER-ClassIL.pytorch, for CIFAR-100.
paper_schedule:
  epochs: 170
  optimizer: sgd
  lr: 0.1
  batch_size: 128
  warmup_epochs: 10
  milestones: [100, 120]
  weight_decay: 5e-4
pretrained_schedule: {epochs: 10, batch_size: 32}  # PILOT's for this method
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
