title: MOS
summary: Adapters for each task, merged with the earlier ones. An image's own adapters are found by repeated guesses.
citation: Sun et al., MOS - Model Surgery for Pre-Trained Model-Based Class-Incremental Learning, AAAI 2025
stores: adapters for each task, and each class's covariance and two means
parts:
  bottleneck_adapters: {branches: per_task, width: 16}
  adapter_merging: {}
  class_gaussians: {}
  embedding_separation: {}
  head_retraining: {}
  adapter_retrieval: {}
train:
  optimizer: sgd
  lr: 0.03
  batch_size: 48
  weight_decay: 5e-4
  lr_scale: {backbone: 0, old_classes: 0.1, new_classes: 0.1}
paper_schedule: {epochs: 20, schedule: cosine}   # LAMDA-CL/LAMDA-PILOT, exps/mos.json
search:
  train.lr: {loguniform: [1e-3, 0.1]}
