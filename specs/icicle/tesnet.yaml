# Table 6: CUB-200 in 4 tasks, on TesNet.
extends: cub-4.yaml
name: icicle-tesnet
options: {tesnet: {layer_norm: false}}
methods:
  - {use: icicle_paper, head: tesnet}
  - &rival
    use: finetune
    head: tesnet
    parts: {prototype_initialisation: {start: random}, bias_compensation: {apply: false}}
  - {<<: *rival, use: freeze}
  - {<<: *rival, use: ewc}
  - {<<: *rival, use: lwf}
  - {<<: *rival, use: lwm}
