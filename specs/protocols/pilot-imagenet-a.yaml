# PILOT's preprocessing on ImageNet-A, in 10 tasks of 20 classes. It needs --set dataset.root=FOLDER.
extends: pilot-cifar100.yaml
name: pilot-imagenet-a
dataset: {name: imagenet_a}
