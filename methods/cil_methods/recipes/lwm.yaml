extends: schedules/pycil.yaml
title: LwM
summary: Distils the old classes' logits and Grad-CAM maps from the previous network.
citation: Dhar et al., Learning without Memorizing, CVPR 2019
stores: a teacher
parts:
  logit_distillation: {}
  attention_distillation: {}
# PyCIL's for LwF, to which this method adds one loss.
paper_schedule: {epochs: 250, milestones: [60, 120, 180, 220], first_task: {milestones: [60, 120, 160]}}
search:
  attention_distillation.weight: {loguniform: [0.01, 10]}
