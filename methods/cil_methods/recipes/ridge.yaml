extends: ranpac.yaml
title: Ridge
summary: A ridge classifier on a frozen backbone's embeddings. It is ranpac without its random expansion.
stores: a Gram matrix
parts:
  random_ridge: {expand: false, precision: float64}   # its Gram matrix is small
search:
  random_ridge.ridge: {loguniform: [0.01, 1e6]}
