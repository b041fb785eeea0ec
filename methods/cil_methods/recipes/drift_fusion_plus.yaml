summary: EFC's regulariser and a Gaussian for each class, which a drift model in closed form carries from task to task.
ours: true
head: {name: linear, bias: false}
parts:
  rotations: {later_tasks: false}
  later_tasks: {lr_factor: 0.1}
  fixed_batch_norm: {}
  feature_matrix_penalty: {}
  class_gaussians: {views: mirrored}
  solved_drift: {}
  equal_volume: {}
train: {weight_decay: 2e-4, lr_scale: {old_classes: 0}}
search:
  feature_matrix_penalty.weight: {loguniform: [1, 100]}
