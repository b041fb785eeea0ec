title: InfLoRA
summary: A low-rank update of a frozen transformer for each task, on directions that earlier tasks hardly use.
citation: Liang and Li, InfLoRA - Interference-Free Low-Rank Adaptation for Continual Learning, CVPR 2024
stores: low-rank updates, and each layer's protected directions
parts:
  interference_free: {}
train: {optimizer: adam, lr: 5e-4, batch_size: 128, schedule: quarter_cosine, lr_scale: {backbone: 0}}
paper_schedule: {epochs: 20}   # liangyanshuo/InfLoRA, configs/cifar100_inflora.json
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
