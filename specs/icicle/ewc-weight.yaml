# Table 12: the weight of ewc's fisher_penalty.
# We read the paper's alpha of 0.01 to 10 as a multiple of its code's weight of 5000. That is a guess, as the code's own
# alpha blends the Fisher estimates, so the table's figures are not stated.
extends: cub-4.yaml
name: icicle-ewc-weight
methods:
  - {use: ewc, head: protopnet, parts: {prototype_initialisation: {start: random}, held_backbone: {}}}
matrix:
  options.fisher_penalty.weight: [50, 500, 5000, 25000, 50000]
published: null
