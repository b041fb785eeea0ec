# Drift fusion's Table 4: CIFAR-100 on ResNet-18, half of it first and the rest in 5, 10 or 20 steps.
# The other specs extend this one. It needs --set dataset.root=FOLDER. See docs/drift-fusion.md.
name: drift-cifar100
dataset: cifar100
scenario: {order: 1993, first_task: 50, tasks: 6}
matrix:
  scenario:
    - {order: 1993, first_task: 50, tasks: 6}
    - {order: 1993, first_task: 50, tasks: 11}
    - {order: 1993, first_task: 40, tasks: 21}
backbone: resnet18_cifar
# PASS's schedule and augmentation.
train:
  epochs: 101
  batch_size: 64
  weight_decay: 2e-4
  schedule: step
  augment: {crop_padding: 4, brightness: 0.247}
options:
  random_ridge: {width: 10000}
methods:
  - pass
  - sdc
  - feature_drift
  - semantic_drift
  - drift_fusion
  - {use: feature_drift, label: feature_drift-vae, parts: &vae {learned_drift: {form: vae}}}
  - {use: semantic_drift, label: semantic_drift-vae, parts: *vae}
  - {use: drift_fusion, label: drift_fusion-vae, parts: *vae}
  - finetune
  - ewc
  - lwf
  - lwm
  - ldc
  - ncm
  - fetril
  - fecam
  - ranpac
  - {use: icarl, train: &sgd {optimizer: sgd, lr: 0.1, schedule: cosine}}
  - {use: lucir, train: *sgd}
  - {use: eeil, train: *sgd}
  - {use: der, train: *sgd}
seeds: [0, 1, 2]
