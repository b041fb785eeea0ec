# Table 14: the weight of lwf's logit_distillation.
extends: cub-4.yaml
name: icicle-lwf-weight
methods:
  - {use: lwf, head: protopnet, parts: {prototype_initialisation: {start: random}}}
matrix:
  options.logit_distillation.weight: [0.001, 0.01, 0.1, 1, 10]
published:
  figures:
    - {method: lwf, value: 0.207, tolerance: 0.02, source: &table14 "Rymarczyk et al., ICCV 2023, Table 14", where: {options.logit_distillation.weight: 0.001}}
    - {method: lwf, value: 0.210, tolerance: 0.02, source: *table14, where: {options.logit_distillation.weight: 0.01}}
    - {method: lwf, value: 0.210, tolerance: 0.02, source: *table14, where: {options.logit_distillation.weight: 0.1}}
    - {method: lwf, value: 0.231, tolerance: 0.02, source: *table14, where: {options.logit_distillation.weight: 1}}
    - {method: lwf, value: 0.221, tolerance: 0.02, source: *table14, where: {options.logit_distillation.weight: 10}}
