extends: schedules/pilot.yaml
title: EEIL
summary: Stored images and distillation within each old task, then fine-tuning on balanced classes.
citation: Castro et al., End-to-End Incremental Learning, ECCV 2018
stores: images and a teacher
parts:
  cross_entropy: {classes: seen}
  rehearsal: {}
  task_distillation: {}
  balanced_phase: {}
# From fmcp/EndToEndIncrementalLearning, for CIFAR-100. The repeats stand for its 12 augmented copies of each image.
paper_schedule:
  epochs: 40
  repeats: 12
  optimizer: sgd
  lr: 0.1
  batch_size: 128
  schedule: step
  step_epochs: 10
  weight_decay: 1e-4
search:
  task_distillation.weight: {loguniform: [0.1, 30]}
