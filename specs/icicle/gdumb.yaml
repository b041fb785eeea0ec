# The supplement's comparison with GDumb, which stores 3, 5 or 10 images a class.
extends: cub-4.yaml
name: icicle-gdumb
methods:
  - icicle
  - {use: gdumb, head: protopnet, label: gdumb-3, memory: {per_class: 3}}
  - {use: gdumb, head: protopnet, label: gdumb-5, memory: {per_class: 5}}
  - {use: gdumb, head: protopnet, label: gdumb-10, memory: {per_class: 10}}
published: null   # neither the paper nor its code gives GDumb's head or training
