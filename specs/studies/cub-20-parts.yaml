# 20 species of CUB, not cropped, for `cil-bench object-parts`. It needs --set dataset.root=FOLDER. See docs/evidence.md.
name: cub-20-parts
dataset: {name: cub200, crop: false, image_size: 224, validation: 0.2, hold_out: true}
scenario: {tasks: 4, classes: 20, order: sorted}
backbone: {name: resnet18.a1_in1k, frozen: [conv1, bn1, layer1, layer2, layer3, layer4.0], frozen_batch_norm: true}
train: {epochs: 8, batch_size: 32, lr_scale: {backbone: 0.1}}
# Each value is the one that birds-20 chose. Fine-tuning's is the default rate.
methods:
  - use: icicle_plus
    label: icicle_plus on protopnet
    head: protopnet
    parts:   # the three parts of ICICLE's paper
      interpretability_regulariser: {weight: 1, target: similarities}
      prototype_initialisation: {start: proximity, share: 0.9}
      bias_compensation: {}
    tuned: &tuned on birds-20
  - {use: ewc, head: protopnet, parts: {fisher_penalty: {weight: 1.5e5}}, tuned: *tuned}
  - {use: lwf, head: protopnet, parts: {logit_distillation: {weight: 32}}, tuned: *tuned}
  - {use: finetune, head: protopnet, tuned: *tuned}
  - patch_sparse
seeds: [0]
