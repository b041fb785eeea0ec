# As cifar-100-cold, in the drift-fusion paper's split: 50 classes, then 10 tasks of 5.
extends: cifar-100-cold.yaml
name: cifar-100-warm
scenario: {first_task: 50, tasks: 11}
train: {epochs: 4, first_task: {epochs: 10}}
options:
  later_tasks: {lr_factor: 0.1}
methods:
  - &gaussian {use: drift_fusion_plus, search: {projected_distillation.weight: [3, 30]}}
  - {<<: *gaussian, use: adagauss}
  - {use: efc, search: {feature_matrix_penalty.weight: [2, 10]}}
  - &replayer {use: drift_fusion, parts: {later_tasks: {}}, search: {feature_distillation.weight: [1, 5]}}
  - {<<: *replayer, use: sdc}
  - {<<: *replayer, use: pass}
  - use: finetune
    head: &unbiased {name: linear, bias: false}
    train: &held {lr_scale: {old_classes: 0}}
    parts: {<<: &turned {rotations: {later_tasks: false}}, later_tasks: {}}
    search: {later_tasks.lr_factor: [0.01, 0.1]}
  - {use: fecam, head: *unbiased, train: *held, parts: *turned, search: {mahalanobis.shrinkage: [0.1, 1]}}
