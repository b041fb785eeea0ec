# Table 8: Stanford Cars in 14 tasks.
extends: cars-4.yaml
name: icicle-cars-14
scenario: {tasks: 14}
train: {epochs: 15}
options: {warm_up: {epochs: 4}, projection: {every: 5}}
