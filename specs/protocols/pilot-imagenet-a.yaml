# ImageNet-A in 10 tasks of 20 classes. It needs --set dataset.root=FOLDER.
# PILOT has no settings for it, so each method gets those of ImageNet-R.
extends: pilot-imagenet-r.yaml
name: pilot-imagenet-a
dataset: {name: imagenet_a}
