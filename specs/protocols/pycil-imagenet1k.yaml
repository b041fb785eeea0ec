# PyCIL's ImageNet-1k in 10 tasks. It needs --set dataset.root=FOLDER.
extends: pycil-imagenet100.yaml
name: pycil-imagenet1k
dataset: {name: imagenet1k}
train:
  augment: {brightness: 0.247}
memory: {total: 20000}
