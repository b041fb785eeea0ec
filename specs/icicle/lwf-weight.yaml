# Table 14: the weight of lwf's logit_distillation.
extends: cub-4.yaml
name: icicle-lwf-weight
methods:
  - {use: lwf, head: protopnet, parts: {prototype_initialisation: {start: random}}}
matrix:
  options.logit_distillation.weight: [0.001, 0.01, 0.1, 1, 10]
