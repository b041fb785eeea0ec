title: RanPAC (no adapter)
summary: A ridge classifier on a random expansion of a frozen backbone's embeddings.
citation: McDonnell et al., RanPAC - Random Projections and Pre-trained Models for Continual Learning, NeurIPS 2023
stores: a random projection and its Gram matrix
parts:
  no_training: {}
  random_ridge: {}
# RanPAC's backbones are all pretrained. Any other learns the first task as `ncm`'s does.
paper_schedule: {epochs: 200, optimizer: sgd, lr: 0.1, batch_size: 128, weight_decay: 5e-4, schedule: cosine}
pretrained_schedule: {}   # a pretrained backbone is not trained
search:
  random_ridge.ridge: {loguniform: [1, 1e7]}
