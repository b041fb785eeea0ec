# Table 6: CUB-200 in 4 tasks, on TesNet.
extends: cub-4.yaml
name: icicle-tesnet
options: {tesnet: {layer_norm: false}}
methods:
  - {use: icicle, head: tesnet}
  - &rival
    use: lwf
    head: tesnet
    parts: &parts {prototype_initialisation: {start: random}, bias_compensation: {apply: false}}
  - {<<: *rival, use: lwm}
  - {<<: *rival, use: freeze}
  - {<<: *rival, use: finetune, parts: &held {<<: *parts, held_backbone: {}}}
  - {<<: *rival, use: ewc, parts: *held}
published:
  figures:
    - {method: freeze, metric: final_acc_task_aware, value: 0.637, tolerance: 0.02, source: &table6 "Rymarczyk et al., ICCV 2023, Table 6"}
    - {method: freeze, value: 0.222, tolerance: 0.02, source: *table6}
    - {method: finetune, metric: final_acc_task_aware, value: 0.355, tolerance: 0.02, source: *table6}
    - {method: finetune, value: 0.183, tolerance: 0.02, source: *table6}
    - {method: ewc, metric: final_acc_task_aware, value: 0.592, tolerance: 0.02, source: *table6}
    - {method: ewc, value: 0.272, tolerance: 0.02, source: *table6}
    - {method: lwm, metric: final_acc_task_aware, value: 0.648, tolerance: 0.02, source: *table6}
    - {method: lwm, value: 0.252, tolerance: 0.02, source: *table6}
    - {method: lwf, metric: final_acc_task_aware, value: 0.581, tolerance: 0.02, source: *table6}
    - {method: lwf, value: 0.205, tolerance: 0.02, source: *table6}
    - {method: icicle, metric: final_acc_task_aware, value: 0.746, tolerance: 0.02, source: *table6}
    - {method: icicle, value: 0.362, tolerance: 0.02, source: *table6}
