# The next 20 classes, to check cifar-20-warm's margin once, with the settings that its search chose.
extends: cifar-20-warm.yaml
name: cifar-21-40-warm
scenario:
  order: [
    chair, chimpanzee, clock, cloud, cockroach, couch, crab, crocodile, cup, dinosaur, dolphin, elephant, flatfish,
    forest, fox, girl, hamster, house, kangaroo, keyboard
  ]
seeds: [0]
search: null
methods:
  - {use: drift_fusion, parts: {later_tasks: {}, feature_distillation: {weight: 50}}}
  - {use: pass, parts: {later_tasks: {}, feature_distillation: {weight: 10}}}
  - {use: ncm, parts: {rotations: {}, cross_entropy: {temperature: 0.1}}}
