# The remaining recipes for birds-20's table, untuned and on one seed. `cil-bench leaderboard` joins the two folders.
extends: birds-20.yaml
name: birds-20
methods:
  - icicle_code
  - icicle_paper
  - ldc
  - fetril
  - fecam
  - ranpac
  # A class has 24 training images, so the usual 20 would be nearly all of them.
  - {use: replay, parts: &memory {rehearsal: {per_class: 5}}}
  - {use: eeil, parts: *memory}
  - {use: der, parts: *memory}
  - &gdumb {use: gdumb, parts: {memory_only: {per_class: 5}}, train: {repeats: 2}}
  - {<<: *gdumb, head: protopnet, label: gdumb on protopnet}
  - joint
seeds: [0]
search: null
