# 20 bird species of CUB-200-2011 in 4 tasks, on the last stage of a pretrained ResNet-18. See docs/data.md.
name: birds-20
dataset:
  name: folder
  root: ${CIL_DATA}/birds60
  image_size: 224
  validation: 0.2
scenario:
  tasks: 4
  order: [
    Anna_Hummingbird, Baltimore_Oriole, Barn_Swallow, Bay_breasted_Warbler, Belted_Kingfisher,
    Black_and_white_Warbler, Black_capped_Vireo, Black_throated_Sparrow, Blue_Grosbeak, Blue_Jay, Bobolink,
    Bronzed_Cowbird, Brown_Creeper, Brown_Pelican, Cactus_Wren, Carolina_Wren, Chuck_will_Widow, Clark_Nutcracker,
    Downy_Woodpecker, Eared_Grebe
  ]
backbone:
  name: resnet18.a1_in1k
  pretrained: true
  frozen: [conv1, bn1, layer1, layer2, layer3]
  frozen_batch_norm: true
train: {epochs: 12, batch_size: 16, lr_scale: {backbone: 0.1}}
options:
  projection: {every: 8}
methods:
  - icicle
  - {use: finetune, head: protopnet}
  - {use: freeze, head: protopnet}
  - {use: ewc, head: protopnet}
  - {use: lwf, head: protopnet}
  - ncm
