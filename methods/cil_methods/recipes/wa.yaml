extends: schedules/pycil.yaml
title: WA
summary: Stored images and distillation, then the new classes' weights are scaled to the old ones' length.
citation: Zhao et al., Maintaining Discrimination and Fairness in Class Incremental Learning, CVPR 2020
stores: images and a teacher
parts:
  cross_entropy: {classes: seen}
  rehearsal: {}
  proportional_distillation: {}
  weight_alignment: {}
paper_schedule: {epochs: 170, milestones: [60, 100, 140]}  # PyCIL's
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
# A prototype head has no class weights. This form is ours, and not the paper's.
on_prototypes:
  without: [weight_alignment]
  parts:
    logit_alignment: {}
