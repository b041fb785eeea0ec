# The supplement's comparison with GDumb, which stores 3, 5 or 10 images a class.
extends: cub-4.yaml
name: icicle-gdumb
methods:
  - icicle_paper
  - {use: gdumb, head: protopnet, label: gdumb-3, memory: {per_class: 3}}
  - {use: gdumb, head: protopnet, label: gdumb-5, memory: {per_class: 5}}
  - {use: gdumb, head: protopnet, label: gdumb-10, memory: {per_class: 10}}
published:
  figures:
    - {method: gdumb-3, value: 0.130, tolerance: 0.02, source: &supplement "Rymarczyk et al., ICCV 2023, Supplement"}
    - {method: gdumb-5, value: 0.267, tolerance: 0.02, source: *supplement}
    - {method: gdumb-10, value: 0.488, tolerance: 0.02, source: *supplement}
