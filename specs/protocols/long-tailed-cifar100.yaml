# From 500 images of the largest class down to 5 of the smallest, in any order of tasks.
extends: pycil-cifar100-b50.yaml
name: long-tailed-cifar100
dataset: {imbalance: 100, imbalance_order: shuffled}
