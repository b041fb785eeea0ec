# RanPAC's main figure for CIFAR-100, with the settings of McDonnell-Research-Lab/RanPAC at cf4b301. Its rows that need
# no adapter are in ranpac-cifar100.yaml. See docs/evidence.md.
# CIFAR-100 is downloaded, unless you add --set dataset.root=FOLDER.
name: ranpac-adapter-cifar100
dataset: {name: cifar100, image_size: 224, interpolation: bicubic}
scenario: {tasks: 10, order: seed}
seeds: [1993]
backbone: {name: vit_base_patch16_224.augreg_in21k, pool: model, normalize: false}
train:
  epochs: 20
  batch_size: 48
  optimizer: sgd
  lr: 0.01
  weight_decay: 5e-4
  schedule: cosine
  augment: {resized_crop: {scale: [0.05, 1]}}
methods: [ranpac_adapter]
published:
  classes: 100
  train_images: 50000
  test_images: 10000
  figures:
    - {method: ranpac_adapter, value: 0.922, tolerance: 0.005, source: "McDonnell et al., NeurIPS 2023"}
