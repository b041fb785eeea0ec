# PyCIL's CIFAR-100 in 10 tasks, with each method's own settings. A method that PyCIL lacks trains as its iCaRL.
# Its ResNet-32 has shortcuts without weights, and ours has FACIL's projections.
# Here `icarl` and `ewc` have FACIL's losses: PyCIL distils a softmax, and caps the Fisher information.
name: pycil-cifar100
dataset: {name: cifar100, validation: 0}
scenario: {tasks: 10, order: seed}
seeds: [1993]
backbone:
  name: resnet32
  normalize: {mean: [0.5071, 0.4867, 0.4408], std: [0.2675, 0.2565, 0.2761]}
train:
  optimizer: sgd
  batch_size: 128
  epochs: 170
  lr: 0.1
  milestones: [80, 120]
  weight_decay: 2e-4
  first_task: {epochs: 200, milestones: [60, 120, 170], weight_decay: 5e-4}
  augment: {crop_padding: 4, brightness: 0.247}
memory: {total: 2000}
per_recipe:
  icarl: {options: {cross_entropy: {form: softmax}}}
  finetune: {train: {epochs: 80, milestones: [40, 70]}}
  replay: {train: {epochs: 70, milestones: [30, 50]}}
  ewc:
    train: {epochs: 180, milestones: [70, 120, 150]}
    options: {fisher_penalty: {weight: 1000}}
  lwf:
    train: {epochs: 250, milestones: [60, 120, 180, 220], first_task: {milestones: [60, 120, 160]}}
    options: {logit_distillation: {weight: 3}}
  wa: {train: {milestones: [60, 100, 140]}}
  der: {train: {milestones: [80, 120, 150]}}
  bic:
    train: {milestones: [60, 100, 140], first_task: {epochs: 170, milestones: [60, 100, 140], weight_decay: 2e-4}}
    options: {bias_correction: {double_softmax: true}}
  podnet:
    train: {epochs: 160, schedule: cosine, weight_decay: 5e-4, first_task: {epochs: 160}}
    options: {pooled_distillation: {weight: 5}}
  foster: {train: {schedule: cosine, weight_decay: 5e-4}}
  fetril: {train: {schedule: cosine}}
  simplecil: {train: {lr: 0.01, schedule: cosine}}
  pass: &pass
    train:
      optimizer: adam
      lr: 1e-3
      batch_size: 64
      epochs: 101
      schedule: step
      step_epochs: 45
      first_task: {epochs: 101, weight_decay: 2e-4}
  # PyCIL lacks these, and their losses were made for other optimisers or batches than the above.
  sdc: *pass
  drift_fusion: *pass
  feature_drift: *pass
  semantic_drift: *pass
  efc: &adam {train: {optimizer: adam, lr: 1e-3}}
  icicle: *adam
  icicle_plus: *adam
  icicle_paper: *adam
  icicle_code: *adam
  patch_tune: *adam
  adagauss: &adagauss {train: {optimizer: sgd, lr: 0.1, momentum: 0.9, batch_size: 256, clip_norm: 1}}
  drift_fusion_plus: *adagauss
methods: [icarl]
