# Weight aligning on a prototype head, in a form of ours, beside plain replay. Untuned, and on one seed.
extends: birds-20.yaml
name: birds-20-wa
dataset: {image_size: 128}
memory: {per_class: 5}
methods:
  - {use: replay, head: protopnet}
  - {use: wa, head: protopnet}
seeds: [0]
search: null
