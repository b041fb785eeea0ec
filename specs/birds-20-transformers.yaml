# The transformer methods on the species of birds-20, at their own rates, and sized for two cores.
extends: birds-20.yaml
name: birds-20-transformers
dataset: {image_size: 70, validation: 0}
backbone: {name: vit_small_patch14_dinov2.lvd142m, pool: model, frozen: [], frozen_batch_norm: false}
train: {epochs: 5, lr_scale: {backbone: 0}}
methods:
  - simplecil
  - l2p
  - dualprompt
  - coda_prompt
  - aper
  - {use: ranpac_adapter, parts: {random_ridge: {width: 2000}}}
  - {use: slca, train: {schedule: constant, lr_scale: {backbone: 0.01}}}
  - {use: slca, label: slca_slower, train: {schedule: constant, lr_scale: {backbone: 0.001}}}
  - ease
  - {use: inflora, parts: {interference_free: {rising_tasks: 4}}}
  - lora
  - {use: [l2p, replay], parts: {rehearsal: {per_class: 5}}}
  - {use: [lora, drift_fusion], parts: {rotations: {per_image: 1}}}
seeds: [0]
search: null
