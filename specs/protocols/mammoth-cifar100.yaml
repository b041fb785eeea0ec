# Mammoth's seq-cifar100: 10 tasks in the labels' order.
extends: mammoth-cifar10.yaml
name: mammoth-cifar100
dataset: {name: cifar100}
scenario: {tasks: 10}
backbone:
  normalize: {mean: [0.5071, 0.4867, 0.4408], std: [0.2675, 0.2565, 0.2761]}
train: {schedule: milestones, milestones: [35, 45]}
per_recipe:
  derpp: {train: {step_factor: 0.2}}
  gdumb: {train: {schedule: cosine}}
  lucir: {train: {epochs: 160, batch_size: 128, milestones: [80, 120]}}
  bic:
    train: {epochs: 250, batch_size: 128, milestones: [100, 150, 200], weight_decay: 2e-4}
    options: {bias_correction: {epochs: 250}}
