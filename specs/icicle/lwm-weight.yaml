# Table 13: the weight of lwm's attention_distillation.
extends: cub-4.yaml
name: icicle-lwm-weight
methods:
  - {use: lwm, head: protopnet, parts: {prototype_initialisation: {start: random}}}
matrix:
  options.attention_distillation.weight: [0.001, 0.01, 0.1, 1, 10]
published:
  figures:
    - {method: lwm, value: 0.209, tolerance: 0.02, source: &table13 "Rymarczyk et al., ICCV 2023, Table 13", where: {options.attention_distillation.weight: 0.001}}
    - {method: lwm, value: 0.209, tolerance: 0.02, source: *table13, where: {options.attention_distillation.weight: 0.01}}
    - {method: lwm, value: 0.212, tolerance: 0.02, source: *table13, where: {options.attention_distillation.weight: 0.1}}
    - {method: lwm, value: 0.209, tolerance: 0.02, source: *table13, where: {options.attention_distillation.weight: 1}}
    - {method: lwm, value: 0.209, tolerance: 0.02, source: *table13, where: {options.attention_distillation.weight: 10}}
