# Tables 2 and 11: CUB-200 in 10 tasks.
extends: cub-4.yaml
name: icicle-cub-10
scenario: {tasks: 10}
train: {epochs: 20}
options: {warm_up: {epochs: 5}, projection: {every: 7}}
published:
  figures:
    - {method: freeze, metric: final_acc_task_aware, value: 0.531, tolerance: 0.084, source: &table2 "Rymarczyk et al., ICCV 2023, Table 2"}
    - {method: freeze, value: 0.115, tolerance: 0.056, source: *table2}
    - {method: finetune, metric: final_acc_task_aware, value: 0.129, tolerance: 0.034, source: *table2}
    - {method: finetune, value: 0.072, tolerance: 0.02, source: *table2}
    - {method: ewc, metric: final_acc_task_aware, value: 0.288, tolerance: 0.068, source: *table2}
    - {method: ewc, value: 0.095, tolerance: 0.02, source: *table2}
    - {method: lwm, metric: final_acc_task_aware, value: 0.294, tolerance: 0.064, source: *table2}
    - {method: lwm, value: 0.090, tolerance: 0.022, source: *table2}
    - {method: lwf, metric: final_acc_task_aware, value: 0.175, tolerance: 0.056, source: *table2}
    - {method: lwf, value: 0.078, tolerance: 0.02, source: *table2}
    - {method: icicle, metric: final_acc_task_aware, value: 0.602, tolerance: 0.07, source: *table2}
    - {method: icicle, value: 0.185, tolerance: 0.02, source: *table2}
