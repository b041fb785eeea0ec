# PILOT's preprocessing on ImageNet-R, in 10 tasks of 20 classes. It needs --set dataset.root=FOLDER.
extends: pilot-cifar100.yaml
name: pilot-imagenet-r
dataset: {name: imagenet_r}
