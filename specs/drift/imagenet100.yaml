# Table 4: ImageNet-Subset, in 10 and 20 steps, and in 5.
extends: cifar100.yaml
name: drift-imagenet100
dataset: imagenet100
backbone: resnet18
train: {augment: {crop_padding: 16, brightness: 0}}
