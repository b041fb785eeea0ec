# Table 8: Stanford Cars in 4 tasks.
extends: cub-4.yaml
name: icicle-cars-4
dataset: cars
options: {protopnet: {depth: 128}}
