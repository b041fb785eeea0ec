# Every recipe for a pretrained transformer, on a supervised ViT-S and at its own rate. See docs/evidence.md.
# It shows that each learns. Nothing is tuned, and one seed does not rank them.
extends: birds-20.yaml
name: birds-20-transformers
dataset: {image_size: 96, validation: 0}
backbone: {name: vit_small_patch16_224.augreg_in21k_ft_in1k, frozen: [], frozen_batch_norm: false}
train: {epochs: 10, batch_size: 16, lr_scale: null}
options:
  random_ridge: {width: 2000}
  interference_free: {rising_tasks: 4}
methods: [simplecil, ridge, ranpac, l2p, slca, dualprompt, coda_prompt, aper, ranpac_adapter, ease, inflora, lora, sd_lora, mos]
seeds: [0]
search: null
