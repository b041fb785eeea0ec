# Table 4: CIFAR-100 on ResNet-32.
extends: cifar100.yaml
name: drift-cifar100-resnet32
backbone: resnet32
