# CIFAR-100 in 10 tasks on ViT-B/16, with each method's own schedule. See docs/evidence.md.
# The papers differ in class order and preprocessing. These are RanPAC's, so only its figure is stated here.
name: transformers-cifar100
dataset: {name: cifar100, image_size: 224, interpolation: bicubic, validation: 0}
scenario: {tasks: 10, order: seed}
seeds: [1993]
backbone: {name: vit_base_patch16_224.augreg_in21k, pool: model, normalize: false}
train: {augment: {resized_crop: {scale: [0.05, 1]}}}
methods:
  - {use: l2p, backbone: &original {name: vit_base_patch16_224.orig_in21k}}   # the weights that its authors link to
  - {use: dualprompt, backbone: *original}
  - {use: coda_prompt, backbone: {name: vit_base_patch16_224.augreg_in21k_ft_in1k}}
  - aper
  - ranpac_adapter
  - slca
  - ease
  - inflora
published:
  classes: 100
  train_images: 50000
  test_images: 10000
  figures:
    - {method: ranpac_adapter, value: 0.922, tolerance: 0.015, source: "McDonnell et al., NeurIPS 2023"}
