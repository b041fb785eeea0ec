# Table 12: the weight of ewc's fisher_penalty.
# We read the paper's 0.01 to 10 as multiples of its code's weight of 5000.
extends: cub-4.yaml
name: icicle-ewc-weight
methods:
  - {use: ewc, head: protopnet, parts: {prototype_initialisation: {start: random}}}
matrix:
  options.fisher_penalty.weight: [50, 500, 5000, 25000, 50000]
