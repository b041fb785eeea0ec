extends: schedules/pilot.yaml
summary: For each task, a new network learns all classes so far from a small, balanced memory alone.
citation: Prabhu et al., GDumb - A Simple Approach that Questions Our Progress in Continual Learning, ECCV 2020
stores: images
parts:
  memory_only: {}
# One pass over the memory is only a few batches.
train: {repeats: 10}
# From drimpossible/GDumb, for CIFAR-100: 256 passes, here 260, and one cosine in place of its warm restarts.
paper_schedule: {epochs: 26, optimizer: sgd, lr: 0.05, batch_size: 16, schedule: cosine, weight_decay: 1e-6, clip_norm: 10}
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
