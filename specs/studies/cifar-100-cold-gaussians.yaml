# Our drift_fusion_plus and its rivals on the schedule of cifar-100-cold-long. See docs/evidence.md.
# Each has two candidates: the winner of cifar-100-cold, and the weight of the rival's code.
extends: cifar-100-cold-long.yaml
name: cifar-100-cold-gaussians
options:
  later_tasks: null
  gaussian_replay: null
  learned_drift: null
  gaussian_transport: {epochs: 6, batch_size: 128, lr: 0.05, samples: 2000}
methods:
  # The anti-collapse loss needs an embedding that is narrower than a batch.
  - &gaussian
    use: drift_fusion_plus
    head: {name: bottleneck, width: 32}
    search: {projected_distillation.weight: [1, 10]}
  - {<<: *gaussian, use: adagauss}
  - use: efc
    parts: {feature_matrix_penalty: {damping: 0.01}}
    search: {feature_matrix_penalty.weight: [2, 10]}
seeds: [0, 1, 2]
search: {trials: 2, first_tasks: 3}
