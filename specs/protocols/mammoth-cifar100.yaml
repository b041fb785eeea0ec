# Mammoth's seq-cifar100: 10 tasks in the labels' order.
extends: mammoth-cifar10.yaml
name: mammoth-cifar100
dataset: {name: cifar100}
scenario: {tasks: 10}
backbone:
  normalize: {mean: [0.5071, 0.4867, 0.4408], std: [0.2675, 0.2565, 0.2761]}
train: {schedule: milestones, milestones: [35, 45]}
