# birds-20 on TesNet, with the settings that the search chose on ProtoPNet and nothing retuned.
extends: birds-20.yaml
name: birds-20-tesnet
methods:
  - use: icicle_plus
    head: tesnet
    parts: {interpretability_regulariser: {weight: 1}, prototype_initialisation: {share: 0.9}}
  - {use: finetune, head: tesnet, parts: {bias_compensation: {apply: false}}}
seeds: [0]
search: null
