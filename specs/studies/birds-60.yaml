# 60 bird species of CUB-200-2011 in 4 and 10 tasks, on the last block of a pretrained ResNet-18. See docs/evidence.md.
name: birds-60
dataset: {name: folder, root: "${CIL_DATA}/birds60", image_size: 128, validation: 0.2, hold_out: true}
scenario: {tasks: 4, order: sorted}
matrix: {scenario.tasks: [4, 10]}
backbone: {name: resnet18.a1_in1k, frozen: [conv1, bn1, layer1, layer2, layer3, layer4.0], frozen_batch_norm: true}
train: {epochs: 8, batch_size: 32, lr_scale: {backbone: 0.1}}
# The methods that birds-20 tuned try its winner, and one other value.
methods:
  - use: icicle_plus
    label: icicle_plus on protopnet
    head: protopnet
    parts:   # the three parts of ICICLE's paper
      interpretability_regulariser: {weight: 0.01, target: similarities}
      prototype_initialisation: {start: proximity, share: 0.9}
      bias_compensation: {}
    search: {interpretability_regulariser.weight: [0.1, 1]}
  # The rivals share ICICLE's head and first task. They predict without compensation, and are also scored with it.
  - &rival
    use: finetune
    head: protopnet
    parts: {<<: &unapplied {bias_compensation: {apply: false}}, later_tasks: {}}
    search: {later_tasks.lr_factor: [0.1, 1]}
  - {<<: *rival, use: freeze}
  - {<<: *rival, use: ewc, parts: *unapplied, search: {fisher_penalty.weight: [1.5e5, 1.5e6]}}
  - {<<: *rival, use: lwf, parts: *unapplied, search: {logit_distillation.weight: [8, 32]}}
  - {<<: *rival, use: lwm, parts: {<<: *unapplied, attention_distillation: {weight: 10}}, search: {logit_distillation.weight: [1, 8]}}
  # Ours, from no paper. See docs/choosing.md.
  - {use: patch_sparse, search: {part_clustering.shrinkage: [0.03, 0.2]}}
  - {use: patch_mean, head: {prototypes_per_class: 40}, search: {patch_bank.region_share: [0.25, 0.5]}}
  - {use: patch_tune, train: {lr: 3e-4}, search: {interpretability_regulariser.weight: [0.01, 0.1]}}
  # Without explanations. Null is RanPAC's own choice of the ridge.
  - {use: ranpac, parts: {random_ridge: {width: 4096, precision: float64}}, search: {random_ridge.ridge: [null, 3e4]}}
  - ncm
seeds: [0, 1, 2]
search: {trials: 2}
