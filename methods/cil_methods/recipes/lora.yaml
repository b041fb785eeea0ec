title: LoRA
summary: Fine-tunes one low-rank update of a transformer's attention through all tasks. The backbone stays frozen.
citation: Hu et al., LoRA - Low-Rank Adaptation of Large Language Models, ICLR 2022
stores: low-rank updates
parts:
  low_rank: {}
train: {lr_scale: {backbone: 0}}
# LoRA's paper has no images, so this is InfLoRA's schedule: liangyanshuo/InfLoRA, configs/cifar100_inflora.json.
paper_schedule: {epochs: 20, optimizer: adam, lr: 5e-4, batch_size: 128, schedule: quarter_cosine}
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
