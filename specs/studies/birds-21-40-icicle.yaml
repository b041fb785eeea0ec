# The next 20 species, with the settings that birds-20's search chose and nothing retuned.
extends: birds-20.yaml
name: birds-21-40-icicle
scenario:
  order: [
    Fox_Sparrow, Gadwall, Geococcyx, Glaucous_winged_Gull, Gray_Catbird, Gray_crowned_Rosy_Finch, Green_Jay,
    Green_Violetear, Heermann_Gull, Henslow_Sparrow, Horned_Lark, Indigo_Bunting, Ivory_Gull, Lazuli_Bunting,
    Le_Conte_Sparrow, Louisiana_Waterthrush, Mallard, Nashville_Warbler, Pacific_Loon, Painted_Bunting
  ]
methods:
  - use: icicle_plus
    label: icicle_plus on protopnet
    head: protopnet
    parts:   # the three parts of ICICLE's paper
      interpretability_regulariser: {weight: 0.1, target: similarities}
      prototype_initialisation: {start: proximity, share: 0.5}
      bias_compensation: {}
  - {use: finetune, head: protopnet, parts: &unapplied {bias_compensation: {apply: false}}}
  - {use: ewc, head: protopnet, parts: {<<: *unapplied, fisher_penalty: {weight: 5e5}}}
  - {use: lwf, head: protopnet, parts: {<<: *unapplied, logit_distillation: {weight: 32}}}
  - {use: lwm, head: protopnet, parts: {<<: *unapplied, attention_distillation: {weight: 10}, logit_distillation: {weight: 4}}}
seeds: [0]
search: null
