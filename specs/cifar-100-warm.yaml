# As cifar-100-cold, in the drift-fusion paper's split: 50 classes, then 10 tasks of 5.
extends: cifar-100-cold.yaml
name: cifar-100-warm
scenario: {first_task: 50, tasks: 11}
train: {epochs: 4, first_task: {epochs: 10}}
options:
  later_tasks: {lr_factor: 0.1}
  neighbour_drift: {stage_epochs: 2}
methods:
  - &replayer {use: drift_fusion, parts: {later_tasks: {}}, search: {feature_distillation.weight: [1, 5]}}
  - {<<: *replayer, use: sdc}
  - {<<: *replayer, use: pass}
  # With PASS's rotations and temperature, so that all five start from the same first task.
  - use: finetune
    parts: {<<: &first_task {rotations: {}, cross_entropy: {temperature: 0.1}}, later_tasks: {}}
    search: {later_tasks.lr_factor: [0.01, 0.1]}
  - {use: fecam, parts: *first_task, search: {mahalanobis.shrinkage: [0.1, 1]}}
