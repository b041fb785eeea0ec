# FACIL's defaults on CIFAR-100, in iCaRL's class order and 10 tasks. It trains all its methods alike.
# FACIL returns to the best weights at each cut of the rate, and stops after the seventh cut. We do so only at the end.
name: facil-cifar100
dataset: {name: cifar100, validation: 0.1, hold_out: true}
scenario: {tasks: 10, order: icarl}
backbone:
  name: resnet32
  normalize: {mean: [0.5071, 0.4866, 0.4409], std: [0.2009, 0.1984, 0.2023]}
train:
  optimizer: sgd
  momentum: 0
  batch_size: 64
  epochs: 200
  lr: 0.1
  schedule: plateau
  step_epochs: 5
  step_factor: 0.333
  patience: 35
  clip_norm: 10000
  augment: {resized_crop: true}   # FACIL pads by 4 pixels before this crop
memory: {per_class: 20}
per_recipe:
  icarl: {options: {cross_entropy: {form: softmax}}}
  si: {options: {path_penalty: {weight: 0.1, damping: 0.1}}}
  eeil: {options: {balanced_phase: {share: 0.2, lr_factor: 0.01}}}   # 40 epochs
  bic: {options: {bias_correction: {epochs: 200}}}
  # FACIL lacks these, and their losses were made for other optimisers or batches than the above.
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
methods: [finetune]
