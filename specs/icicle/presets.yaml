# The ICICLE paper's data and backbone, under our recipe, the paper's and its code's. The other specs extend this one.
# It needs --set dataset.root=FOLDER. See docs/evidence.md.
name: icicle-presets
dataset: {name: cub200, crop: true, image_size: 224, validation: 0.1}
scenario: {tasks: 4}
backbone: resnet34.tv_in1k
train:
  epochs: 26  # 5 of warm-up and 21 joint
  batch_size: 75
  # Stands in for ProtoPNet's offline augmentation. The paper gives neither the factor nor the angles.
  repeats: 30
  augment: {rotation: 15, shear: 10}
options:
  warm_up: {epochs: 5}
  projection: {every: 10}
methods:
  - icicle_plus
  - icicle_paper
  - {use: icicle_code, train: {epochs: 21, batch_size: 80}}
seeds: [0, 1, 2]
published:
  classes: 200
  train_images: 5994
  test_images: 5794
  figures:
    - {method: icicle_paper, value: 0.350, tolerance: 0.106, source: &table2 "Rymarczyk et al., ICCV 2023, Table 2"}
    - {method: icicle_code, value: 0.350, tolerance: 0.106, source: *table2}
