extends: schedules/pycil.yaml
title: Freezing
summary: After the first task, trains only the new classes' part of the head.
stores: nothing
parts:
  freeze: {}
paper_schedule: {epochs: 80, milestones: [40, 70]}  # PyCIL's for fine-tuning
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
