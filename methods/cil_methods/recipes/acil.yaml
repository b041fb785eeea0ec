title: ACIL
summary: A ridge classifier on a random expansion of a frozen backbone, pretrained or trained on the first task.
citation: Zhuang et al., ACIL - Analytic Class-Incremental Learning with Absolute Memorization and Privacy Protection, NeurIPS 2022
stores: a random projection and its Gram matrix
parts:
  no_training: {}
  analytic_ridge: {}
# The first task, from scratch: ZHUANGHP/Analytic-continual-learning, for CIFAR-100.
paper_schedule: {epochs: 300, optimizer: sgd, lr: 0.5, batch_size: 256, warmup_epochs: 10, weight_decay: 5e-4, schedule: cosine}
pretrained_schedule: {}   # a pretrained backbone is not trained
search:
  analytic_ridge.ridge: {loguniform: [1e-3, 1e3]}
