extends: schedules/pycil.yaml
title: LwF
summary: Distils the old classes' logits from the previous network.
citation: Li and Hoiem, Learning without Forgetting, TPAMI 2017
stores: a teacher
parts:
  logit_distillation: {}
# PyCIL's. The paper has no setting from scratch.
paper_schedule: {epochs: 250, milestones: [60, 120, 180, 220], first_task: {milestones: [60, 120, 160]}}
search:
  logit_distillation.weight: {loguniform: [0.1, 30]}
