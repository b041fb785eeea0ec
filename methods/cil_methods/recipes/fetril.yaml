title: FeTrIL
summary: A linear SVM on a frozen backbone, with new classes' embeddings shifted to stand in for old ones.
citation: Petit et al., FeTrIL - Feature Translation for Exemplar-Free Class-Incremental Learning, WACV 2023
stores: class means and an SVM
parts:
  no_training: {}
  feature_translation: {}
# The first task, from scratch: dipamgoswami/FeCAM, exps/fetril.json. FeTrIL's own code needs AugMix and Lookahead.
paper_schedule: {epochs: 200, optimizer: sgd, lr: 0.1, batch_size: 128, weight_decay: 5e-4, schedule: cosine}
pretrained_schedule: {}   # a pretrained backbone is not trained
search:
  feature_translation.cost: {loguniform: [0.1, 100]}
