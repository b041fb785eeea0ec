# RanPAC's CIFAR-100 table, in the rows that need no adapter. See docs/evidence.md.
# For the official files in place of a folder of classes: --set dataset.name=cifar100 --set dataset.root=null
name: ranpac-cifar100
dataset:
  name: folder
  root: ${CIL_DATA}/cifar100
  image_size: 224
  interpolation: bicubic
  validation: 0
scenario: {tasks: 10, order: seed}
seeds: [1993, 1994, 1995]   # the paper's class order is the first
backbone:
  name: vit_base_patch16_224.augreg_in21k
  pool: model
  normalize: false
  frozen: all
train: {batch_size: 128, augment: {flip: false}}
options:
  random_ridge: {width: 10000, precision: float32}
methods:
  - simplecil
  - ridge
  - ranpac
  - fecam
  - fetril
  - use: joint
    head: {name: cosine, initial_scale: 1}   # the authors' probe
    train: {epochs: 30, optimizer: sgd, lr: 0.01, schedule: constant, weight_decay: 5e-4}
published:
  classes: 100
  train_images: 50000
  test_images: 10000
  figures:
    - {method: simplecil, value: 0.834, tolerance: 0.005, source: &ranpac "McDonnell et al., NeurIPS 2023"}
    - {method: ridge, value: 0.870, tolerance: 0.005, source: *ranpac}
    - {method: ranpac, value: 0.890, tolerance: 0.005, source: *ranpac}
    - {method: joint, value: 0.879, tolerance: 0.01, source: *ranpac, note: "Theirs trains with augmentation, ours without"}
