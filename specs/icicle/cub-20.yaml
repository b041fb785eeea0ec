# Table 2: CUB-200 in 20 tasks.
extends: cub-4.yaml
name: icicle-cub-20
scenario: {tasks: 20}
train: {epochs: 15}
options: {warm_up: {epochs: 4}, projection: {every: 5}}
