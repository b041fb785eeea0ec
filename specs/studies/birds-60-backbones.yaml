# Short explanations against RanPAC on frozen backbones, at their usual 224 pixels. See docs/interpretable.md.
name: birds-60-backbones
dataset: {name: folder, root: "${CIL_DATA}/birds60", image_size: 224, validation: 0.2, hold_out: true}
scenario: {tasks: 10, order: sorted}
# RanPAC reads the model's own embedding, which for DINOv2 is the class token. A prototype head reads the patches.
backbone: {name: resnet18.a1_in1k, pool: model, frozen: all}
matrix: {backbone.name: [resnet18.a1_in1k, vit_small_patch14_dinov2.lvd142m]}
methods:
  - {use: patch_sparse, search: {part_clustering.shrinkage: [0.03, 0.2]}}
  - {use: ranpac, parts: {random_ridge: {width: 4096, precision: float64}}, search: {random_ridge.ridge: [null, 3e4]}}
seeds: [0, 1, 2]
search: {trials: 2}
