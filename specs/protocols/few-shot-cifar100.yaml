# The usual few-shot split: 60 whole classes, then 8 tasks of 5 classes with 5 images each.
# Each seed draws its own images, where papers share one list of them.
extends: pycil-cifar100.yaml
name: few-shot-cifar100
dataset: {shots: 5, full_first_task: true}
scenario: {first_task: 60, tasks: 9, order: labels}
backbone: {name: resnet20}
methods: [ncm]
