# Table 8: Stanford Cars in 4 tasks.
extends: cub-4.yaml
name: icicle-cars-4
dataset: cars
options: {protopnet: {depth: 128}}
published:
  classes: 196
  train_images: 8144
  test_images: 8041
  figures:
    - {method: freeze, metric: final_acc_task_aware, value: 0.572, tolerance: 0.062, source: &table8 "Rymarczyk et al., ICCV 2023, Table 8"}
    - {method: freeze, value: 0.309, tolerance: 0.024, source: *table8}
    - {method: finetune, metric: final_acc_task_aware, value: 0.216, tolerance: 0.02, source: *table8}
    - {method: finetune, value: 0.182, tolerance: 0.02, source: *table8}
    - {method: ewc, metric: final_acc_task_aware, value: 0.456, tolerance: 0.042, source: *table8}
    - {method: ewc, value: 0.258, tolerance: 0.038, source: *table8}
    - {method: lwm, metric: final_acc_task_aware, value: 0.459, tolerance: 0.144, source: *table8}
    - {method: lwm, value: 0.233, tolerance: 0.052, source: *table8}
    - {method: lwf, metric: final_acc_task_aware, value: 0.375, tolerance: 0.042, source: *table8}
    - {method: lwf, value: 0.230, tolerance: 0.022, source: *table8}
    - {method: icicle, metric: final_acc_task_aware, value: 0.654, tolerance: 0.028, source: *table8}
    - {method: icicle, value: 0.335, tolerance: 0.02, source: *table8}
