# The last 20 species, to confirm our own recipes once, with the settings that birds-20's search chose.
extends: birds-20.yaml
name: birds-41-60-our-learners
scenario:
  order: [
    Parakeet_Auklet, Pigeon_Guillemot, Pileated_Woodpecker, Prairie_Warbler, Purple_Finch, Red_bellied_Woodpecker,
    Red_cockaded_Woodpecker, Red_faced_Cormorant, Red_winged_Blackbird, Ruby_throated_Hummingbird,
    Scissor_tailed_Flycatcher, Spotted_Catbird, Summer_Tanager, Tree_Swallow, Vermilion_Flycatcher, Western_Grebe,
    Whip_poor_Will, White_breasted_Nuthatch, White_crowned_Sparrow, Wilson_Warbler
  ]
seeds: [0]
search: null
methods:
  - ncm
  - use: icicle_plus
    parts: {interpretability_regulariser: {weight: 1}, prototype_initialisation: {share: 0.9}}
  - {use: patch_mean, head: {prototypes_per_class: 40}}
  - {use: patch_tune, train: {lr: 3e-4}, parts: {interpretability_regulariser: {weight: 0.01}}}
