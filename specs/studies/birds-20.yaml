# 20 bird species of CUB-200-2011 in 4 tasks, on the last stage of a pretrained ResNet-18. See docs/data.md.
name: birds-20
dataset:
  name: folder
  root: ${CIL_DATA}/birds60
  image_size: 224
  validation: 0.2
  hold_out: true   # every method trains on the same images, whether or not it validates
scenario:
  tasks: 4
  order: [
    Anna_Hummingbird, Baltimore_Oriole, Barn_Swallow, Bay_breasted_Warbler, Belted_Kingfisher,
    Black_and_white_Warbler, Black_capped_Vireo, Black_throated_Sparrow, Blue_Grosbeak, Blue_Jay, Bobolink,
    Bronzed_Cowbird, Brown_Creeper, Brown_Pelican, Cactus_Wren, Carolina_Wren, Chuck_will_Widow, Clark_Nutcracker,
    Downy_Woodpecker, Eared_Grebe
  ]
backbone:
  name: resnet18.a1_in1k
  pretrained: true
  frozen: [conv1, bn1, layer1, layer2, layer3]
  frozen_batch_norm: true
train: {epochs: 12, batch_size: 16, lr_scale: {backbone: 0.1}}
options:
  projection: {every: 8}
methods:
  - use: icicle_plus
    label: icicle_plus on protopnet
    head: protopnet
    parts:   # the three parts of ICICLE's paper
      interpretability_regulariser: {weight: 0.01, target: similarities}
      prototype_initialisation: {start: proximity}
      bias_compensation: {}
    search: {interpretability_regulariser.weight: [0.01, 0.1, 1], prototype_initialisation.share: [0.5, 0.9]}
  # The rivals share ICICLE's head and training. They predict without compensation, and are also scored with it.
  - &rival
    use: finetune
    head: protopnet
    parts: {bias_compensation: {apply: false}}
    search: {train.lr: [1e-4, 3e-4, 6e-4, 1e-3, 2e-3, 3e-3]}
  - {<<: *rival, use: freeze}
  - {<<: *rival, use: ewc, search: {fisher_penalty.weight: [5e3, 5e4, 1.5e5, 5e5, 1.5e6, 5e6]}}
  - {<<: *rival, use: lwf, search: {logit_distillation.weight: [1, 2, 4, 8, 16, 32]}}
  - {<<: *rival, use: lwm, search: {attention_distillation.weight: [0.1, 1, 10], logit_distillation.weight: [1, 4]}}
  - {use: ncm, search: true}
  # Ours, from no paper. See docs/choosing.md.
  - use: patch_mean
    search: {patch_bank.prototypes_per_class: [10, 20, 40], patch_bank.region_share: [0.1, 0.25]}
  - use: patch_tune
    search: {interpretability_regulariser.weight: [0.01, 0.1, 1], train.lr: [3e-4, 1e-3]}
seeds: [0, 1, 2]
search: {trials: 6}
