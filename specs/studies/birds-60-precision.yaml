# ICICLE on the large tasks of birds-60-scale, in both precisions, to set beside its authors' code. See docs/evidence.md.
extends: birds-60-scale.yaml
name: birds-60-precision
train: {batch_size: 80}
matrix:
  variant: null
  train.precision: [float32, bfloat16]
methods: [icicle]
seeds: [0, 1, 2]
