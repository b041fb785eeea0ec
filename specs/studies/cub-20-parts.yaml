# 20 species of CUB, not cropped, for `cil-bench object-parts`. It needs --set dataset.root=FOLDER.
# The network, the batch and ICICLE's rivals are those of birds-60-scale. See docs/evidence.md.
name: cub-20-parts
dataset: {name: cub200, crop: false, image_size: 224, validation: 0.1, hold_out: true}
scenario: {tasks: 2, classes: 20, order: sorted}
backbone: {name: resnet34.tv_in1k, frozen: [conv1, bn1, layer1, layer2, layer3, layer4.0, layer4.1]}
methods:
  - &icicle
    use: icicle
    train: {epochs: 21, batch_size: 80, repeats: 5}
    parts: &schedule {warm_up: {epochs: 5}}
  - &rival {<<: *icicle, label: icicle without regulariser, without: [interpretability_regulariser]}
  - {<<: *rival, label: icicle with LwF in its place, parts: {<<: *schedule, logit_distillation: {}}}
  - {<<: *rival, label: icicle with EWC in its place, parts: {<<: *schedule, fisher_penalty: {}}}
  - {use: icicle_plus, train: {epochs: 8, batch_size: 32}}
  - patch_sparse
seeds: [0, 1, 2]
