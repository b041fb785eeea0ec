# The recipes for CLIP, on 100 images of each of 12 classes. See docs/evidence.md.
# It shows that each learns. Nothing is tuned, and one seed does not rank them.
name: cifar-12-clip
dataset: {name: cifar100, root: "${CIL_DATA}/cifar100", image_size: 224, interpolation: bicubic, shots: 100, validation: 0}
scenario:
  tasks: 3
  order: [baby, boy, girl, man, woman, beaver, otter, seal, maple_tree, oak_tree, pine_tree, willow_tree]   # they are easy to confuse
backbone: vit_base_patch16_clip_224.openai
methods: [clip, rapf, ncm]
seeds: [0]
