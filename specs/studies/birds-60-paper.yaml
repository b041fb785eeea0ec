# ICICLE and two rivals on 60 species, with the paper's network, weights, batch and epochs, and a quarter of its passes.
# It takes about three and a half hours on two cores. See docs/evidence.md.
extends: ../icicle/cub-4.yaml
name: birds-60-paper
dataset: {name: folder, root: "${CIL_DATA}/birds60", crop: null, hold_out: true}
scenario: {tasks: 4, order: seed}
train: {repeats: 7}
options: {attention_distillation: null}
methods:
  - icicle
  # For these two, the authors' code trains the backbone's weights in the first task alone.
  - &rival
    use: finetune
    head: protopnet
    parts: {prototype_initialisation: {start: random}, bias_compensation: {apply: false}, held_backbone: {}}
  - {<<: *rival, use: ewc}
seeds: [0]
published: null
