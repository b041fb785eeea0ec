# Table 13: the weight of lwm's attention_distillation.
extends: cub-4.yaml
name: icicle-lwm-weight
methods:
  - {use: lwm, head: protopnet, parts: {prototype_initialisation: {start: random}}}
matrix:
  options.attention_distillation.weight: [0.001, 0.01, 0.1, 1, 10]
