# How the quickstart's rates were chosen: the same four candidates for each method, on validation images.
extends: ../quickstart.yaml
name: quickstart-search
methods:
  - &searched {use: finetune, parts: {later_tasks: {}}, search: {later_tasks.lr_factor: [0.03, 0.1, 0.3, 1]}}
  - {<<: *searched, use: icicle_plus}
  - {<<: *searched, use: drift_fusion, without: [rotations]}
  - joint
seeds: [0, 1, 2]
search: {trials: 4}
