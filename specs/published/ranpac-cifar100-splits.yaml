# The same features in 5 and in 20 tasks, in the paper's class order. The joint bound would not change.
extends: ranpac-cifar100.yaml
name: ranpac-cifar100-splits
seeds: [1993]
matrix: {scenario.tasks: [5, 20]}
methods: [simplecil, ridge, ranpac, fecam, fetril]
published: null
