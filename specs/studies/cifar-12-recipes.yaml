# Every recipe that can train a convolutional network from scratch, with 800 steps a task. See docs/evidence.md.
# It shows that each learns. Nothing is tuned, and one seed does not rank them.
name: cifar-12-recipes
dataset: {name: folder, root: "${CIL_DATA}/cifar100", image_size: 32}
scenario:
  tasks: 3
  order: [apple, aquarium_fish, baby, bear, beaver, bed, bee, beetle, bicycle, bottle, bowl, boy]
backbone: resnet10_quick
train:
  epochs: 25
  batch_size: 64
  optimizer: sgd
  lr: 0.05
  weight_decay: 2e-4
  schedule: cosine
  augment: {crop_padding: 4}
memory: {total: 240}
options:
  rotations: {per_image: 1}
  dual_memory: {decay: 0.99, stable_rate: 0.9, plastic_rate: 1}   # its authors' for their shortest streams
  learned_drift: {stage_epochs: 10, first_iterations: 100, feature_images: 1024, semantic_images: 256}
# These losses are scaled for their authors' optimiser or rate.
per_recipe:
  icarl: {train: {lr: 0.02}}
  mas: {train: {clip_norm: 1}}   # it diverges without
  pass: &adam {train: {optimizer: adam, lr: 1e-3}}
  sdc: *adam
  drift_fusion: *adam
  feature_drift: *adam
  semantic_drift: *adam
  efc: *adam
  adagauss: &wide {train: {batch_size: 128, lr: 0.1}}   # its loss needs more images in a batch than features
  drift_fusion_plus: *wide
methods: [
  finetune, freeze, lwf, lwm, ewc, si, mas, ncm, fetril, fecam, acil, ldc, dpcr,
  pass, sdc, drift_fusion, feature_drift, semantic_drift, efc, adagauss, drift_fusion_plus,
  replay, agem, gem, icarl, eeil, lucir, wa, bic, podnet, foster, der, memo, derpp, er_ace, cls_er, gdumb, joint
]
seeds: [0]
