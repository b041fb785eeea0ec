# ICICLE's two presets with and without their regulariser, as the classes of a task and the batch grow towards the paper's.
# It has the paper's network, weights and image size, but trains only the last block. See docs/evidence.md.
name: birds-60-scale
dataset: {name: folder, root: "${CIL_DATA}/birds60", image_size: 224, validation: 0.2, hold_out: true}
scenario: {tasks: 2, order: sorted}
backbone: {name: resnet34.tv_in1k, frozen: [conv1, bn1, layer1, layer2, layer3, layer4.0, layer4.1]}
train: {epochs: 21, repeat_to_steps: 756}
options: {warm_up: {epochs: 5}}
matrix:
  variant:
    small: {scenario: {classes: 10}, train: {batch_size: 10}}
    large: {train: {batch_size: 80}}
methods:
  - icicle_code
  - {use: icicle_code, label: icicle_code without regulariser, without: [interpretability_regulariser]}
  - {use: icicle_code, label: icicle_code with EWC in its place, without: [interpretability_regulariser], parts: {fisher_penalty: {}}}
  - {use: icicle_code, label: icicle_code with LwF in its place, without: [interpretability_regulariser], parts: {logit_distillation: {}}}
  - icicle_paper
  - {use: icicle_paper, label: icicle_paper without regulariser, without: [interpretability_regulariser]}
seeds: [0]
