title: FeCAM
summary: The nearest class mean on a frozen backbone, under each class's own correlations.
citation: Goswami et al., FeCAM - Exploiting the Heterogeneity of Class Distributions in Exemplar-Free Continual Learning, NeurIPS 2023
stores: each class's mean and covariance
parts:
  no_training: {}
  mahalanobis: {}
# The first task, from scratch: dipamgoswami/FeCAM, exps/FeCAM_cifar100.json.
paper_schedule: {epochs: 200, optimizer: sgd, lr: 0.1, batch_size: 128, weight_decay: 5e-4, schedule: cosine}
pretrained_schedule: {}   # a pretrained backbone is not trained
search:
  mahalanobis.shrinkage: {loguniform: [0.03, 30]}
