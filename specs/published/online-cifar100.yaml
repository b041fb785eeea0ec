# CIFAR-100 as an online stream, with the settings of ContinualAI/continual-learning-baselines at 4900462, which takes
# them from ER-ACE's paper. See docs/evidence.md. CIFAR-100 is downloaded, unless you add --set dataset.root=FOLDER.
name: online-cifar100
dataset: {name: cifar100}
scenario: {tasks: 20, order: labels}
seeds: [0, 1, 2]
backbone: {name: resnet18_slim, normalize: {mean: [0.5071, 0.4866, 0.4409], std: [0.2009, 0.1984, 0.2023]}}
train: {online: true, optimizer: sgd, lr: 0.1, momentum: 0, batch_size: 10, augment: {flip: false}}
memory: {total: 10000}
methods:
  - er_ace
  - {use: replay, head: {name: reserved, outputs: 100}}
published:
  classes: 100
  train_images: 50000
  test_images: 10000
  figures:
    - method: er_ace
      value: 0.25
      tolerance: 0.015
      source: Caccia et al., ICLR 2022, as continual-learning-baselines gives it
      note: Avalanche gets 0.24
    - method: replay
      value: 0.21
      tolerance: 0.015
      source: continual-learning-baselines, with Avalanche
      note: Theirs leaves 5% of the training images unused
