extends: schedules/pycil.yaml
title: Replay
summary: Fine-tunes on each task together with stored images of the old classes.
stores: images
parts:
  cross_entropy: {classes: seen}
  rehearsal: {}
# Online, images are stored as they arrive, and every batch is joined with one from the memory.
online: {parts: {experience_replay: {}}, without: [rehearsal]}
paper_schedule: {epochs: 70, milestones: [30, 50]}  # PyCIL's
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
