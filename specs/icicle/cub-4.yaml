# Tables 1, 2, 3, 9 and 10: CUB-200 in 4 tasks. Every method gets the paper's head and schedule.
extends: presets.yaml
name: icicle-cub-4
train: {lr_scale: {new_classes: 1}, weight_decay: 1e-4, schedule: step, step_epochs: 5, step_factor: 0.5, patience: 12}
options:
  protopnet: {layer_norm: false}
  prototype_initialisation: {first_start: random, per_class: false}
  attention_distillation: {layer: add_on}
methods:
  - icicle_paper
  - &rival
    use: finetune
    head: protopnet
    parts: {prototype_initialisation: {start: random}, bias_compensation: {apply: false}}
  - {<<: *rival, use: freeze}
  - {<<: *rival, use: ewc}
  - {<<: *rival, use: lwf}
  - {<<: *rival, use: lwm}
  - {use: joint, head: protopnet}
