# birds-20 on TesNet, with the settings that the search chose on ProtoPNet and nothing retuned.
extends: birds-20.yaml
name: birds-20-tesnet
options:
  interpretability_regulariser: {weight: 1}
  fisher_penalty: {weight: 5e5}
  attention_distillation: {weight: 10}
methods:
  - {use: icicle, head: tesnet}
  - &rival {use: ewc, head: tesnet, parts: {bias_compensation: {apply: false}}}
  - {<<: *rival, use: finetune, train: {lr: 3e-3}}
  - {<<: *rival, use: lwf, parts: {bias_compensation: {apply: false}, logit_distillation: {weight: 4}}}
  - {<<: *rival, use: lwm}
seeds: [0]
search: null
