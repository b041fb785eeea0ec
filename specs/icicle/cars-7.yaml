# Table 8: Stanford Cars in 7 tasks.
extends: cars-4.yaml
name: icicle-cars-7
scenario: {tasks: 7}
train: {epochs: 20}
options: {warm_up: {epochs: 5}, projection: {every: 7}}
published:
  figures:
    - {method: freeze, metric: final_acc_task_aware, value: 0.518, tolerance: 0.082, source: &table8 "Rymarczyk et al., ICCV 2023, Table 8"}
    - {method: freeze, value: 0.155, tolerance: 0.062, source: *table8}
    - {method: finetune, metric: final_acc_task_aware, value: 0.167, tolerance: 0.022, source: *table8}
    - {method: finetune, value: 0.124, tolerance: 0.026, source: *table8}
    - {method: ewc, metric: final_acc_task_aware, value: 0.315, tolerance: 0.074, source: *table8}
    - {method: ewc, value: 0.152, tolerance: 0.044, source: *table8}
    - {method: lwm, metric: final_acc_task_aware, value: 0.416, tolerance: 0.096, source: *table8}
    - {method: lwm, value: 0.171, tolerance: 0.032, source: *table8}
    - {method: lwf, metric: final_acc_task_aware, value: 0.356, tolerance: 0.048, source: *table8}
    - {method: lwf, value: 0.171, tolerance: 0.02, source: *table8}
    - {method: icicle, metric: final_acc_task_aware, value: 0.645, tolerance: 0.02, source: *table8}
    - {method: icicle, value: 0.203, tolerance: 0.02, source: *table8}
