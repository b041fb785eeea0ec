# iCaRL's figure for CIFAR-100 in 10 tasks, with the settings of ContinualAI/continual-learning-baselines at 4900462.
# See docs/evidence.md. CIFAR-100 is downloaded, unless you add --set dataset.root=FOLDER.
name: icarl-cifar100
dataset: {name: cifar100}
scenario: {tasks: 10, order: podnet_1}   # the order that those baselines fix
seeds: [0]
backbone: {name: resnet32_icarl, normalize: false}
# Their loss is a mean over 100 outputs and ours is the sum, so these are their rate of 2 and weight decay of 1e-5.
train:
  epochs: 70
  batch_size: 128
  optimizer: sgd
  lr: 0.02
  weight_decay: 1e-3
  milestones: [49, 63]
  step_factor: 0.2
  keep_optimizer: true
  augment: {crop_padding: 4}
memory: {total: 2000}
methods:
  - {use: icarl, head: {name: reserved, outputs: 100}, parts: {exemplar_means: {mirrored: true}}}
published:
  classes: 100
  train_images: 50000
  test_images: 10000
  figures:
    - method: icarl
      value: 0.50
      tolerance: 0.02
      source: Rebuffi et al., CVPR 2017, as continual-learning-baselines gives it
      note: Avalanche gets 0.48
