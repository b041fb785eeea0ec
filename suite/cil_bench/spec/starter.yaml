# yaml-language-server: $schema=spec.schema.json
# Run this with `cil-bench run spec.yaml`. `cil-bench list` shows what else can go in.
name: starter

# Handwritten digits, which need no download. For your own images in a folder for each class:
#   dataset: {name: folder, root: ~/data/mine}
dataset: digits

scenario:
  tasks: 5        # the classes are shared among this many tasks
  order: random   # each seed has an order of its own, the same for all methods

# Or any timm name. With a tag, as in resnet18.a1_in1k, it is pretrained, which photographs need.
backbone: resnet8

# Without `epochs`, each method gets its paper's schedule, which is far longer.
train:
  epochs: 5
  batch_size: 32

methods:
  - finetune
  - {use: lwf, parts: {logit_distillation: {weight: 3}}}   # a recipe with an option changed
  - {use: [replay, lwf], label: replay+lwf}                # a combination

seeds: [0, 1, 2]

# To tune every method on validation images, with the same budget:
#   search: {trials: 8}
