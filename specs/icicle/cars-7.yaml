# Table 8: Stanford Cars in 7 tasks.
extends: cars-4.yaml
name: icicle-cars-7
scenario: {tasks: 7}
train: {epochs: 20}
options: {warm_up: {epochs: 5}, projection: {every: 7}}
