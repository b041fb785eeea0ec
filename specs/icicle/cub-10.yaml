# Tables 2 and 11: CUB-200 in 10 tasks.
extends: cub-4.yaml
name: icicle-cub-10
scenario: {tasks: 10}
train: {epochs: 20}
options: {warm_up: {epochs: 5}, projection: {every: 7}}
