# The classes of cifar-20 with a warm start: 10 classes, then 5 tasks of 2.
extends: cifar-20.yaml
name: cifar-20-warm
scenario: {first_task: 10, tasks: 6}
train: {epochs: 22, optimizer: adam, lr: 2e-3}
options:
  # One random rotation per image instead of all four, which would take four times as long.
  rotations: {per_image: 1}
  learned_drift: {lr: 1e-3, first_iterations: 500, stage_iterations: 50, stage_epochs: 2, semantic_images: 256}
methods:
  - drift_fusion
  - pass
  # With PASS's rotations and temperature, so that all four start from the same first task.
  - {use: finetune, parts: &as-pass {rotations: {}, cross_entropy: {temperature: 0.1}}}
  - {use: ncm, parts: *as-pass}
