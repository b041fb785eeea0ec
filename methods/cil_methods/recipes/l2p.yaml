title: L2P
summary: A pool of prompts for a frozen transformer, of which each image gets those that match it best.
citation: Wang et al., Learning to Prompt for Continual Learning, CVPR 2022
stores: prompts and their keys
head: {initial_weights: zeros}   # google-research/l2p, models/vit.py
parts:
  prompt_pool: {}
# The authors' rate is 0.03 for every 256 images of a batch.
train: {optimizer: adam, lr: 1.875e-3, batch_size: 16, schedule: constant, lr_scale: {backbone: 0}}
paper_schedule: {epochs: 5, clip_norm: 1}   # google-research/l2p, configs/cifar100_l2p.py
search:
  train.lr: {loguniform: [3e-4, 3e-2]}
