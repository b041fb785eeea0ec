# LwF on birds-20 with its default weight, beside the same method after a search on validation images.
extends: birds-20.yaml
name: birds-20-search
methods:
  - &lwf {use: lwf, head: protopnet, parts: {bias_compensation: {apply: false}}}
  - {<<: *lwf, label: lwf-tuned, search: {logit_distillation.weight: [1, 2, 4, 8, 16, 32]}}
seeds: [0]
