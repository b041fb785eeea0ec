# GDumb's figures for MNIST and CIFAR-100, with the settings of drimpossible/GDumb at 4f412d7. See docs/evidence.md.
# Both are downloaded, unless --set dataset.root=FOLDER names a folder that holds mnist/ and cifar100/.
name: gdumb
# GDumb's last network depends on the last memory alone. So, like its authors' code, this trains only that network.
scenario: {tasks: 1, order: labels}
seeds: [0]
train:
  optimizer: sgd
  lr: 0.05
  batch_size: 16
  repeats: 1
  schedule: warm_restarts
  warmup_epochs: 1
  restarts: {floor: 0.01}
  weight_decay: 1e-6
  clip_norm: 10
  augment: {crop_padding: 4}
methods: [{use: gdumb, head: normalised}]
matrix:
  variant:
    mnist:
      dataset: {name: mnist}
      backbone: {name: mlp, hidden: [400, 400], batch_norm: true, normalize: {mean: [0.1307, 0.1307, 0.1307], std: [0.3081, 0.3081, 0.3081]}}
      memory: {total: 4400}
      train: {epochs: 128, augment: {flip: false}}
    cifar100:
      dataset: {name: cifar100}
      backbone: {name: resnet32_gdumb, normalize: {mean: [0.5071, 0.4867, 0.4408], std: [0.2675, 0.2565, 0.2761]}}
      memory: {total: 2000}
      train: {epochs: 256, augment: {flip: true, cutmix: 1}}
published:
  test_images: 10000
  figures:
    - &figure
      method: gdumb
      value: 0.978
      tolerance: 0.01
      source: Prabhu et al., ECCV 2020, Table 5
      note: Theirs is the best test accuracy of any pass, and ours that of the last
      where: {variant: mnist}
    - {<<: *figure, value: 0.243, tolerance: 0.015, where: {variant: cifar100}}
