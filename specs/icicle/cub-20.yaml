# Table 2: CUB-200 in 20 tasks.
extends: cub-4.yaml
name: icicle-cub-20
scenario: {tasks: 20}
train: {epochs: 15}
options: {warm_up: {epochs: 4}, projection: {every: 5}}
published:
  figures:
    - {method: freeze, metric: final_acc_task_aware, value: 0.452, tolerance: 0.11, source: &table2 "Rymarczyk et al., ICCV 2023, Table 2"}
    - {method: freeze, value: 0.078, tolerance: 0.02, source: *table2}
    - {method: finetune, metric: final_acc_task_aware, value: 0.147, tolerance: 0.042, source: *table2}
    - {method: finetune, value: 0.044, tolerance: 0.02, source: *table2}
    - {method: ewc, metric: final_acc_task_aware, value: 0.188, tolerance: 0.062, source: *table2}
    - {method: ewc, value: 0.046, tolerance: 0.022, source: *table2}
    - {method: lwm, metric: final_acc_task_aware, value: 0.226, tolerance: 0.05, source: *table2}
    - {method: lwm, value: 0.044, tolerance: 0.02, source: *table2}
    - {method: lwf, metric: final_acc_task_aware, value: 0.129, tolerance: 0.046, source: *table2}
    - {method: lwf, value: 0.072, tolerance: 0.02, source: *table2}
    - {method: icicle, metric: final_acc_task_aware, value: 0.497, tolerance: 0.198, source: *table2}
    - {method: icicle, value: 0.099, tolerance: 0.02, source: *table2}
