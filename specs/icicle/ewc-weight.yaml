# Table 12: the weight of ewc's fisher_penalty.
# We read the paper's 0.01 to 10 as multiples of its code's weight of 5000.
extends: cub-4.yaml
name: icicle-ewc-weight
methods:
  - {use: ewc, head: protopnet, parts: {prototype_initialisation: {start: random}}}
matrix:
  options.fisher_penalty.weight: [50, 500, 5000, 25000, 50000]
published:
  figures:
    - {method: ewc, value: 0.170, tolerance: 0.02, source: &table12 "Rymarczyk et al., ICCV 2023, Table 12", where: {options.fisher_penalty.weight: 50}}
    - {method: ewc, value: 0.185, tolerance: 0.02, source: *table12, where: {options.fisher_penalty.weight: 500}}
    - {method: ewc, value: 0.213, tolerance: 0.02, source: *table12, where: {options.fisher_penalty.weight: 5000}}
    - {method: ewc, value: 0.168, tolerance: 0.02, source: *table12, where: {options.fisher_penalty.weight: 25000}}
    - {method: ewc, value: 0.144, tolerance: 0.02, source: *table12, where: {options.fisher_penalty.weight: 50000}}
