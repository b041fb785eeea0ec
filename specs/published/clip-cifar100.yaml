# Zero-shot CLIP's two figures for CIFAR-100 in 10 tasks, with the settings of vgthengane/Continual-CLIP at 6500b8e.
# See docs/evidence.md. CIFAR-100 is downloaded, unless you add --set dataset.root=FOLDER.
name: clip-cifar100
dataset: {name: cifar100, image_size: 224, interpolation: bicubic}
scenario: {tasks: 10, order: podnet_1}
seeds: [0]
backbone: vit_base_patch16_clip_224.openai
methods:
  - use: clip
    head:
      # The source leaves the underscores in its sentences, and by default we would not.
      names:
        aquarium_fish: aquarium_fish
        lawn_mower: lawn_mower
        maple_tree: maple_tree
        oak_tree: oak_tree
        palm_tree: palm_tree
        pickup_truck: pickup_truck
        pine_tree: pine_tree
        sweet_pepper: sweet_pepper
        willow_tree: willow_tree
published:
  classes: 100
  test_images: 10000
  figures:
    - {method: clip, value: 0.6672, tolerance: 0.005, source: &source "Thengane et al., 2022"}
    - {method: clip, metric: avg_inc_acc, value: 0.7517, tolerance: 0.005, source: *source}
