# All of CIFAR-100 in 10 tasks of 10, on a small network from scratch. See docs/evidence.md.
name: cifar-100-cold
dataset: {name: folder, root: "${CIL_DATA}/cifar100", image_size: 32, hold_out: true}
scenario: {tasks: 10, order: 1993}
backbone: resnet10_quick
train:
  epochs: 6
  first_task: {epochs: 40}
  batch_size: 128
  optimizer: adam
  lr: 5e-3
  weight_decay: 2e-4
  augment: {crop_padding: 2}
options:
  rotations: {per_image: 1}
  gaussian_replay: {weight: 2, spread: per_class}
  # The fits beside the training are shortened as it is, and take larger steps.
  learned_drift: {stage_epochs: 2, first_iterations: 200, feature_images: 1024, semantic_images: 256}
  head_rebalancing: {epochs: 5, lr: 0.01}
  gaussian_transport: {epochs: 6, batch_size: 128, lr: 0.05, samples: 2000}
methods:
  - &gaussian
    use: drift_fusion_plus
    parts: {later_tasks: {lr_factor: 1}}
    search: {projected_distillation.weight: [1, 3]}
  - {<<: *gaussian, use: adagauss}
  - use: efc
    parts: {later_tasks: {lr_factor: 0.5}, feature_matrix_penalty: {damping: 0.01}}
    search: {feature_matrix_penalty.weight: [2, 5]}
  - &replayer
    use: drift_fusion
    parts: {later_tasks: {lr_factor: 0.3}}
    search: {feature_distillation.weight: [0.3, 1]}
  - {<<: *replayer, use: pass}
  # These two start from EFC's first task.
  - use: finetune
    head: &unbiased {name: linear, bias: false}
    train: &held {lr_scale: {old_classes: 0}}
    parts: {<<: &turned {rotations: {later_tasks: false}}, later_tasks: {}}
    search: {later_tasks.lr_factor: [0.03, 0.3]}
  - {use: fecam, head: *unbiased, train: *held, parts: *turned, search: {mahalanobis.shrinkage: [0.1, 1]}}
seeds: [0, 1, 2]
search: {trials: 2}
