# PyCIL's ImageNet-Subset in 10 tasks. It needs --set dataset.root=FOLDER.
extends: pycil-cifar100.yaml
name: pycil-imagenet100
dataset: {name: imagenet100, image_size: 224, resize: 256}
backbone: {name: resnet18, pretrained: false, normalize: true}
train:
  augment: {resized_crop: true, crop_padding: 0, brightness: 0}
