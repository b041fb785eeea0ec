# Why ICICLE's paper preset forgets on little data: one change at a time, with one pass over the images an epoch.
extends: birds-10-steps.yaml
name: birds-10-presets
matrix: null
methods:
  - icicle_paper
  - {use: icicle_paper, label: regulariser × 100, parts: {interpretability_regulariser: &strong {weight: 1}}}
  - {use: icicle_paper, label: task's cross-entropy, parts: {cross_entropy: &own {classes: task}}}
  - {use: icicle_paper, label: both, parts: {interpretability_regulariser: *strong, cross_entropy: *own}}
  - {use: icicle_paper, label: a1 weights, backbone: {name: resnet18.a1_in1k}}
