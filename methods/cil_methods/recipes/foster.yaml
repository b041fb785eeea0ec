extends: schedules/pilot.yaml
title: FOSTER
summary: Stored images, and a second backbone in every task, which is then distilled with the first into one.
citation: Wang et al., FOSTER - Feature Boosting and Compression for Class-Incremental Learning, ECCV 2022
stores: images and a teacher
parts:
  cross_entropy: {classes: seen}
  rehearsal: {}
  boosting: {}
# Its authors' settings for CIFAR-100, in PyCIL and in PILOT.
paper_schedule:
  epochs: 170
  optimizer: sgd
  lr: 0.1
  batch_size: 128
  schedule: cosine
  weight_decay: 5e-4
  first_task: {epochs: 200}
pretrained_schedule: {batch_size: 32, schedule: cosine, weight_decay: 5e-4, first_task: null}
search:
  boosting.boosting_beta: {uniform: [0.9, 0.99]}
