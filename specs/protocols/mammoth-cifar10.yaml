# Mammoth's seq-cifar10: 5 tasks in the labels' order. A method for which it states no rate gets that of its replay.
# Our `replay` mixes stored images into the task's, where Mammoth adds a batch of them to each step.
# Here `icarl`, `lucir` and `ewc` have FACIL's losses, and the weights that suit those.
name: mammoth-cifar10
dataset: {name: cifar10, validation: 0}
scenario: {tasks: 5, order: labels}
backbone:
  name: resnet18_cifar
  normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.2470, 0.2435, 0.2615]}
train:
  optimizer: sgd
  momentum: 0
  batch_size: 32
  epochs: 50
  lr: 0.1
  schedule: constant
  augment: {crop_padding: 4}
memory: {total: 500}
per_recipe:
  icarl: {options: {cross_entropy: {form: softmax}}}
  finetune: {options: &all_classes {cross_entropy: {classes: seen}}}
  ewc: {options: *all_classes}
  si: {options: *all_classes}
  lwf:
    train: {lr: 0.03}
    options: {<<: *all_classes, logit_distillation: {weight: 0.5}}
  replay: {options: {rehearsal: {selection: random}}}
  agem: {train: {lr: 0.03}}
  derpp: {train: {lr: 0.03}}
  gdumb: {train: {epochs: 256, repeats: 1, lr: 0.05, schedule: cosine}}
  # Mammoth lacks these, and their losses were made for other optimisers or batches than the above.
  pass: &adam {train: {optimizer: adam, lr: 1e-3}}
  sdc: *adam
  drift_fusion: *adam
  feature_drift: *adam
  semantic_drift: *adam
  efc: *adam
  icicle: *adam
  icicle_plus: *adam
  icicle_paper: *adam
  icicle_code: *adam
  patch_tune: *adam
  adagauss: &adagauss {train: {optimizer: sgd, lr: 0.1, momentum: 0.9, batch_size: 256, clip_norm: 1}}
  drift_fusion_plus: *adagauss
methods: [replay]
