# LwF on birds-20 with its default weight, beside the same method after a search on validation images.
extends: birds-20.yaml
methods:
  - {use: lwf, head: protopnet}
  - {use: lwf, head: protopnet, label: lwf-tuned, search: true}
search: {trials: 4, algorithm: grid}
