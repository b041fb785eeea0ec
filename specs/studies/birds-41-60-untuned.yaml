# ICICLE+ with its defaults on three sets of weights, on 20 species that had no part in its design. See docs/evidence.md.
name: birds-41-60-untuned
dataset: {name: folder, root: "${CIL_DATA}/birds60"}
scenario:
  tasks: 4
  order: [
    Parakeet_Auklet, Pigeon_Guillemot, Pileated_Woodpecker, Prairie_Warbler, Purple_Finch, Red_bellied_Woodpecker,
    Red_cockaded_Woodpecker, Red_faced_Cormorant, Red_winged_Blackbird, Ruby_throated_Hummingbird,
    Scissor_tailed_Flycatcher, Spotted_Catbird, Summer_Tanager, Tree_Swallow, Vermilion_Flycatcher, Western_Grebe,
    Whip_poor_Will, White_breasted_Nuthatch, White_crowned_Sparrow, Wilson_Warbler
  ]
train: {epochs: 8, batch_size: 32}
matrix:
  variant:
    torchvision: {backbone: resnet18.tv_in1k, dataset: {image_size: 128}}
    a1: {backbone: resnet18.a1_in1k, dataset: {image_size: 128}}
    dinov2: {backbone: vit_small_patch14_dinov2.lvd142m, dataset: {image_size: 98}}
methods:
  - icicle_plus
  - {use: finetune, head: protopnet_plus}
  - ncm
seeds: [0]
