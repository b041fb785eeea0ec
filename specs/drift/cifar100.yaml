# Drift fusion's Table 4: CIFAR-100 on ResNet-18, half of it first and the rest in 5, 10 or 20 steps.
# The other specs extend this one. It needs --set dataset.root=FOLDER. See docs/evidence.md.
name: drift-cifar100
dataset: cifar100
scenario: {order: 1993, first_task: 50, tasks: 6}
matrix:
  scenario:
    - {order: 1993, first_task: 50, tasks: 6}
    - {order: 1993, first_task: 50, tasks: 11}
    - {order: 1993, first_task: 40, tasks: 21}
# The normalisation, schedule and augmentation are those of Impression2805/CVPR21_PASS, which the supplement ran.
backbone:
  name: resnet18_cifar
  normalize: {mean: [0.5071, 0.4867, 0.4408], std: [0.2675, 0.2565, 0.2761]}
train:
  epochs: 101
  batch_size: 64
  weight_decay: 2e-4
  schedule: step
  augment: {crop_padding: 4, brightness: 0.247}
memory: {per_class: 20}
options:
  # As in the supplement, the drift models see all of a task's images, and predict embeddings and not their changes.
  learned_drift: {feature_images: all, semantic_images: all, residual: false}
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
  # The supplement tuned its rivals in FACIL and does not give the values. These are ours, so no figure is stated for them.
  - {use: icarl, parts: {cross_entropy: {form: softmax}}, train: &sgd {optimizer: sgd, lr: 0.1, schedule: cosine}}
  - {use: lucir, train: *sgd}
  - {use: eeil, train: *sgd}
  - {use: der, train: *sgd}
seeds: [0, 1, 2]
published:
  classes: 100
  train_images: 50000
  test_images: 10000
  figures:
    - {method: pass, value: 0.565, tolerance: 0.02, source: &table4 "Toldo and Ozay, CVPR 2022, supplement, Table 4", where: {scenario.tasks: 6}}
    - {method: pass, value: 0.476, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}}
    - {method: pass, value: 0.473, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}}
    - {method: sdc, value: 0.576, tolerance: 0.02, source: *table4, where: {scenario.tasks: 6}}
    - {method: sdc, value: 0.523, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}}
    - {method: sdc, value: 0.488, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}}
    - {method: feature_drift, value: 0.579, tolerance: 0.02, source: *table4, where: {scenario.tasks: 6}, note: &tuned "Ours is a reconstruction, and the tuned weights and rates are not published"}
    - {method: feature_drift, value: 0.545, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}, note: *tuned}
    - {method: feature_drift, value: 0.506, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}, note: *tuned}
    - {method: semantic_drift, value: 0.583, tolerance: 0.02, source: *table4, where: {scenario.tasks: 6}, note: *tuned}
    - {method: semantic_drift, value: 0.542, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}, note: *tuned}
    - {method: semantic_drift, value: 0.509, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}, note: *tuned}
    - {method: drift_fusion, value: 0.594, tolerance: 0.02, source: *table4, where: {scenario.tasks: 6}, note: *tuned}
    - {method: drift_fusion, value: 0.560, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}, note: *tuned}
    - {method: drift_fusion, value: 0.519, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}, note: *tuned}
    - {method: feature_drift-vae, value: 0.570, tolerance: 0.02, source: *table4, where: {scenario.tasks: 6}, note: *tuned}
    - {method: feature_drift-vae, value: 0.537, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}, note: *tuned}
    - {method: feature_drift-vae, value: 0.511, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}, note: *tuned}
    - {method: semantic_drift-vae, value: 0.582, tolerance: 0.02, source: *table4, where: {scenario.tasks: 6}, note: *tuned}
    - {method: semantic_drift-vae, value: 0.554, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}, note: *tuned}
    - {method: semantic_drift-vae, value: 0.517, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}, note: *tuned}
    - {method: drift_fusion-vae, value: 0.587, tolerance: 0.02, source: *table4, where: {scenario.tasks: 6}, note: *tuned}
    - {method: drift_fusion-vae, value: 0.569, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}, note: *tuned}
    - {method: drift_fusion-vae, value: 0.518, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}, note: *tuned}
