title: EASE
summary: Adapters for each task. An image passes through all of them, and is compared with class means under each.
citation: Zhou et al., Expandable Subspace Ensemble for Pre-Trained Model-Based Class-Incremental Learning, CVPR 2024
stores: adapters for each task, and class means under each
head: {name: cosine, initial_scale: 1, scale: per_task}
parts:
  bottleneck_adapters: {branches: per_task}
  subspace_means: {}
train: {optimizer: sgd, lr: 0.025, batch_size: 48, weight_decay: 5e-4, lr_scale: {backbone: 0}}
paper_schedule: {epochs: 20, schedule: cosine}   # LAMDA-CL/LAMDA-PILOT, exps/ease.json
search:
  train.lr: {loguniform: [1e-3, 0.1]}
