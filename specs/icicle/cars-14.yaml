# Table 8: Stanford Cars in 14 tasks.
extends: cars-4.yaml
name: icicle-cars-14
scenario: {tasks: 14}
train: {epochs: 15}
options: {warm_up: {epochs: 4}, projection: {every: 5}}
published:
  figures:
    - {method: freeze, metric: final_acc_task_aware, value: 0.486, tolerance: 0.052, source: &table8 "Rymarczyk et al., ICCV 2023, Table 8"}
    - {method: freeze, value: 0.092, tolerance: 0.028, source: *table8}
    - {method: finetune, metric: final_acc_task_aware, value: 0.149, tolerance: 0.024, source: *table8}
    - {method: finetune, value: 0.057, tolerance: 0.02, source: *table8}
    - {method: ewc, metric: final_acc_task_aware, value: 0.287, tolerance: 0.082, source: *table8}
    - {method: ewc, value: 0.011, tolerance: 0.02, source: *table8}
    - {method: lwm, metric: final_acc_task_aware, value: 0.305, tolerance: 0.044, source: *table8}
    - {method: lwm, value: 0.080, tolerance: 0.02, source: *table8}
    - {method: lwf, metric: final_acc_task_aware, value: 0.250, tolerance: 0.04, source: *table8}
    - {method: lwf, value: 0.092, tolerance: 0.02, source: *table8}
    - {method: icicle, metric: final_acc_task_aware, value: 0.583, tolerance: 0.096, source: *table8}
    - {method: icicle, value: 0.116, tolerance: 0.036, source: *table8}
