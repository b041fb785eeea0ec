# More methods for cifar-20-warm's table, from the same first task. `cil-bench leaderboard` joins the two folders.
extends: cifar-20-warm.yaml
name: cifar-20-warm
methods:
  - use: drift_fusion
    label: drift_fusion-vae
    parts: {later_tasks: {}, learned_drift: {form: vae}}
    search: {feature_distillation.weight: [10, 50]}
  - use: ldc
    parts: {<<: &first_task {rotations: {}, cross_entropy: {temperature: 0.1}}, later_tasks: {}}
    search: {logit_distillation.weight: [10, 50]}
  - {use: fetril, parts: *first_task, search: {feature_translation.cost: [1, 10]}}
  - {use: fecam, parts: *first_task, search: {mahalanobis.shrinkage: [1, 10]}}
  - {use: ranpac, parts: *first_task, search: {random_ridge.width: [1024, 4096]}}
