# The remaining recipes for birds-20's table, untuned and on one seed. `cil-bench leaderboard` joins the two folders.
extends: birds-20.yaml
name: birds-20
# A class has 24 training images, so the usual 20 would be nearly all of them.
memory: {per_class: 5}
methods:
  - icicle_code
  - icicle_paper
  - ldc
  - fetril
  - fecam
  - {use: ranpac, parts: {random_ridge: {width: 4096, precision: float64}}}
  - replay
  - {use: eeil, parts: {balanced_phase: {share: 0.44}}}   # FACIL's share
  - der
  - &gdumb {use: gdumb, train: {repeats: 2}}
  - {<<: *gdumb, head: protopnet, label: gdumb on protopnet}
  - joint
seeds: [0]
search: null
