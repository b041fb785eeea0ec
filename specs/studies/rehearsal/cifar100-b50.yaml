# Half of the classes first and then 5 tasks of 10, with 20 stored images of each class.
extends: cifar100.yaml
name: rehearsal-cifar100-b50
scenario: {first_task: 50, tasks: 6}
memory: {per_class: 20}
published:
  figures:
    - {method: podnet, metric: avg_inc_acc, value: 0.6448, tolerance: 0.02, source: "Douillard et al., ECCV 2020", note: "The paper predicts by the stored images' means"}
    - {method: foster, metric: avg_inc_acc, value: 0.701, tolerance: 0.02, source: "Wang et al., ECCV 2022"}
