# With the stronger augmentation that PyCIL offers.
extends: pycil-cifar100.yaml
name: pycil-cifar100-autoaugment
train:
  augment: {auto_augment: cifar10, cutout: 16}
