summary: A ridge classifier on a random expansion of a frozen backbone's embeddings.
citation: McDonnell et al., RanPAC - Random Projections and Pre-trained Models for Continual Learning, NeurIPS 2023
parts:
  no_training: {}
  random_ridge: {}
search:
  random_ridge.ridge: {loguniform: [1, 1e7]}
