title: NCM
summary: Nearest class mean on a frozen backbone, pretrained or trained on the first task.
stores: class means
parts:
  no_training: {}
  nearest_mean: {}
# The first task, from scratch, as for FeCAM's class means: dipamgoswami/FeCAM, exps/FeCAM_cifar100.json.
paper_schedule: {epochs: 200, optimizer: sgd, lr: 0.1, batch_size: 128, weight_decay: 5e-4, schedule: cosine}
pretrained_schedule: {}   # a pretrained backbone is not trained
search:
  no_training.adapt_pretrained: [false, true]
  train.lr: {loguniform: [1e-4, 1e-2]}
