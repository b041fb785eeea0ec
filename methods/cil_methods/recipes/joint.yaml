extends: schedules/pycil.yaml
title: Joint
summary: The upper bound. For each task, a new network learns all classes so far from all their images.
stores: all images
parts:
  all_images: {}
# Every step is a first task, and so trains as PyCIL's first task does.
paper_schedule: {epochs: 200, milestones: [60, 120, 170], weight_decay: 5e-4, first_task: null}
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
