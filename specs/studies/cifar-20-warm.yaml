# The classes of cifar-20 with a warm start: 10 classes, then 5 tasks of 2.
extends: cifar-20.yaml
name: cifar-20-warm
scenario: {first_task: 10, tasks: 6}
train: {epochs: 22, optimizer: adam, lr: 2e-3, schedule: cosine, patience: null}
options:
  # One random rotation per image instead of all four, which would take four times as long.
  rotations: {per_image: 1}
  later_tasks: {epochs: 6}
  # Under PASS's weight of 10, tasks this short learn nothing of their own classes.
  gaussian_replay: {weight: 2, spread: per_class}
  neighbour_drift: {stage_epochs: 2}
  learned_drift: {stage_epochs: 2, semantic_images: 256}
methods:
  - &replayer
    use: drift_fusion
    parts: {later_tasks: {}}
    search: {feature_distillation.weight: [10, 50]}
  - {<<: *replayer, use: feature_drift}
  - {<<: *replayer, use: semantic_drift}
  - {<<: *replayer, use: sdc}
  - {<<: *replayer, use: pass}
  # With PASS's rotations and temperature, so that all seven start from the same first task.
  - use: finetune
    parts: {rotations: {}, cross_entropy: {temperature: 0.1}, later_tasks: {}}
    search: {later_tasks.lr_factor: [0.01, 0.1]}
  # After that task it has nothing to tune.
  - {use: ncm, parts: {rotations: {}, cross_entropy: {temperature: 0.1}}}
seeds: [0, 1, 2]
# On the whole stream: after only three tasks, too little has drifted to tell the candidates apart.
search: {trials: 2}
