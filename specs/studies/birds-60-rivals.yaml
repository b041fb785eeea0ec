# ICICLE and its three rivals on the four tasks of birds-60-paper. To save time, it trains only the last block, with flips.
# It takes about an hour and a half on two cores. See docs/evidence.md.
extends: birds-60-paper.yaml
name: birds-60-rivals
backbone: {name: resnet34.tv_in1k, frozen: [conv1, bn1, layer1, layer2, layer3, layer4.0, layer4.1]}
train: {augment: {rotation: 0, shear: 0}}
methods:
  - icicle
  - &rival
    use: lwf
    head: protopnet
    parts: &parts {prototype_initialisation: {start: random}, bias_compensation: {apply: false}}
  # For these two, the authors' code trains the backbone's weights in the first task alone.
  - {<<: *rival, use: ewc, parts: &held {<<: *parts, held_backbone: {}}}
  - {<<: *rival, use: finetune, parts: *held}
seeds: [0, 1]
