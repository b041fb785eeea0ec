title: RanPAC
summary: RanPAC in full. Adapts a transformer on the first task, then fits a ridge classifier on a random expansion.
citation: McDonnell et al., RanPAC - Random Projections and Pre-trained Models for Continual Learning, NeurIPS 2023
stores: adapters, a random projection and its Gram matrix
head: {name: cosine, initial_scale: 1}
parts:
  bottleneck_adapters: {}
  no_training: {adapt_pretrained: true}
  random_ridge: {}
train: {optimizer: sgd, lr: 0.01, batch_size: 48, weight_decay: 5e-4, lr_scale: {backbone: 0}}
paper_schedule: {epochs: 20, schedule: cosine}   # McDonnell-Research-Lab/RanPAC, args/cifar224_publish.csv
search:
  train.lr: {loguniform: [1e-3, 0.1]}
