title: DualPrompt
summary: A frozen transformer attends to one prompt for all tasks, and to that of the task which matches best.
citation: Wang et al., DualPrompt - Complementary Prompting for Rehearsal-free Continual Learning, ECCV 2022
stores: a general prompt, and a prompt and a key for each task
head: {initial_weights: zeros}   # google-research/l2p, models/vit.py
parts:
  dual_prompts: {}
# The authors' rate is 0.03 for every 256 images of a batch.
train: {optimizer: adam, lr: 2.8125e-3, batch_size: 24, schedule: constant, lr_scale: {backbone: 0}}
paper_schedule: {epochs: 5, clip_norm: 1}   # google-research/l2p, configs/cifar100_dualprompt.py
search:
  train.lr: {loguniform: [3e-4, 3e-2]}
