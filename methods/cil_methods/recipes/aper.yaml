title: APER
summary: Adapts a transformer on the first task, then takes class means of its embeddings with and without the adapters.
citation: Zhou et al., Revisiting Class-Incremental Learning with Pre-Trained Models, IJCV 2025
stores: adapters and class means
head: {name: cosine, initial_scale: 1}
parts:
  bottleneck_adapters: {branches: with_pretrained}
  no_training: {adapt_pretrained: true}
  joined_means: {}
train: {optimizer: sgd, lr: 0.01, batch_size: 48, weight_decay: 5e-4, lr_scale: {backbone: 0}}
paper_schedule: {epochs: 20, schedule: cosine}   # LAMDA-CL/LAMDA-PILOT, exps/aper_aperpter.json
search:
  train.lr: {loguniform: [1e-3, 0.1]}
