title: SD-LoRA
summary: A low-rank update of a frozen transformer for each task. Later tasks keep its direction, and train its magnitude.
citation: Wu et al., SD-LoRA - Scalable Decoupled Low-Rank Adaptation for Class Incremental Learning, ICLR 2025
stores: low-rank updates for each task
parts:
  decoupled_low_rank: {}
train: {optimizer: sgd, lr: 8e-3, batch_size: 128, schedule: constant, lr_scale: {backbone: 0}}
paper_schedule: {epochs: 20}   # WuYichen-97/SD-Lora-CL, exps/sdlora_c100.json
search:
  train.lr: {loguniform: [1e-3, 0.1]}
