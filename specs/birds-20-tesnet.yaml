# birds-20 on TesNet, with the settings that the search chose on ProtoPNet and nothing retuned.
extends: birds-20.yaml
name: birds-20-tesnet
methods:
  - use: icicle
    head: tesnet
    parts: {interpretability_regulariser: {weight: 1}, prototype_initialisation: {share: 0.9}}
  - {use: finetune, head: tesnet, parts: &unapplied {bias_compensation: {apply: false}}}
  - {use: ewc, head: tesnet, parts: {<<: *unapplied, fisher_penalty: {weight: 1.5e5}}}
seeds: [0]
search: null
