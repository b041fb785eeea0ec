# The next 20 species, with the settings that birds-20's search chose and nothing retuned.
extends: birds-20.yaml
name: birds-20-next
scenario:
  order: [
    Fox_Sparrow, Gadwall, Geococcyx, Glaucous_winged_Gull, Gray_Catbird, Gray_crowned_Rosy_Finch, Green_Jay,
    Green_Violetear, Heermann_Gull, Henslow_Sparrow, Horned_Lark, Indigo_Bunting, Ivory_Gull, Lazuli_Bunting,
    Le_Conte_Sparrow, Louisiana_Waterthrush, Mallard, Nashville_Warbler, Pacific_Loon, Painted_Bunting
  ]
options:
  interpretability_regulariser: {weight: 1}
  fisher_penalty: {weight: 5e5}
  attention_distillation: {weight: 10}
methods:
  - icicle
  - &rival {use: ewc, head: protopnet, parts: {bias_compensation: {apply: false}}}
  - {<<: *rival, use: finetune, train: {lr: 3e-3}}
  - {<<: *rival, use: lwf, parts: {bias_compensation: {apply: false}, logit_distillation: {weight: 4}}}
  - {<<: *rival, use: lwm}
seeds: [0]
search: null
