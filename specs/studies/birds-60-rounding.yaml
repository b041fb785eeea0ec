# ICICLE on the first two tasks of one seed of birds-60-rivals, in both precisions. Changes of 1% to 3% to the weight decay
# are too small to matter in themselves, and show how far apart nearly equal runs end. See docs/evidence.md.
extends: birds-60-rivals.yaml
name: birds-60-rounding
scenario: {classes: 30, tasks: 2}
matrix:
  train.weight_decay: [0.00101, 0.00102, 0.00103]
  train.precision: [bfloat16, float32]
methods: [icicle]
seeds: [0]
