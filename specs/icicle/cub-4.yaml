# Tables 1, 2, 3, 9 and 10: CUB-200 in 4 tasks. The training is that of the authors' code, which made the
# tables. The preset that follows the paper's text kept no explanation in place in birds-60-scale.
extends: presets.yaml
name: icicle-cub-4
train:
  epochs: 21
  batch_size: 80
  lr_scale: {shared: 3}   # the code trains old prototypes only for ICICLE
  weight_decay: 1e-3
  decay_scale: {new_classes: 0, old_classes: 0}
  schedule: plateau
  step_epochs: 5
  step_factor: 0.33333333
  patience: 12
options:
  protopnet: {layer_norm: false}
  prototype_initialisation: {first_start: random, per_class: false}
  prototype_costs: {rivals: seen}
  warm_up: {holds_only_weights: true}
  projection: {restarts_validation: true, at_end: false}
  attention_distillation: {layer: add_on, weight: 0.1}   # the best weight of Table 13
methods:
  - icicle
  - &rival
    use: lwf
    head: protopnet
    parts: &parts {prototype_initialisation: {start: random}, bias_compensation: {apply: false}}
  - {<<: *rival, use: lwm}
  - {<<: *rival, use: freeze}
  # For these two, the code trains the backbone's weights in the first task alone.
  - {<<: *rival, use: finetune, parts: &held {<<: *parts, held_backbone: {}}}
  - {<<: *rival, use: ewc, parts: *held}
  # This learns all classes as one task. The paper's multi-task bound keeps the tasks apart, so its figures are not stated.
  - {use: joint, head: protopnet}
published:
  figures:
    - {method: freeze, metric: final_acc_task_aware, value: 0.560, tolerance: 0.054, source: &table2 "Rymarczyk et al., ICCV 2023, Table 2"}
    - {method: freeze, value: 0.309, tolerance: 0.048, source: *table2}
    - {method: finetune, metric: final_acc_task_aware, value: 0.229, tolerance: 0.02, source: *table2}
    - {method: finetune, value: 0.177, tolerance: 0.02, source: *table2}
    - {method: ewc, metric: final_acc_task_aware, value: 0.445, tolerance: 0.024, source: *table2}
    - {method: ewc, value: 0.213, tolerance: 0.02, source: *table2}
    - {method: lwm, metric: final_acc_task_aware, value: 0.452, tolerance: 0.046, source: *table2}
    - {method: lwm, value: 0.180, tolerance: 0.056, source: *table2}
    - {method: lwf, metric: final_acc_task_aware, value: 0.301, tolerance: 0.096, source: *table2}
    - {method: lwf, value: 0.219, tolerance: 0.038, source: *table2}
    - {method: icicle, metric: final_acc_task_aware, value: 0.654, tolerance: 0.022, source: *table2}
    - {method: icicle, value: 0.350, tolerance: 0.106, source: *table2}
