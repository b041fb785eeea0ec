# ImageNet-A in 10 tasks of 20 classes. It needs --set dataset.root=FOLDER.
# PILOT has its preprocessing but no settings for it, so each method gets those of CIFAR-100.
extends: pilot-cifar100.yaml
name: pilot-imagenet-a
dataset: {name: imagenet_a}
