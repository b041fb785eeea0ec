extends: schedules/pycil.yaml
title: Fine-tuning
summary: Trains on each task in turn, with nothing against forgetting.
stores: nothing
paper_schedule: {epochs: 80, milestones: [40, 70]}  # PyCIL's
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
