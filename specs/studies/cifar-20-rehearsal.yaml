# The rehearsal methods on the classes of cifar-20, with a network and a schedule that two cores can afford.
extends: cifar-20.yaml
name: cifar-20-rehearsal
dataset: {validation: 0}
backbone: resnet8
train: {schedule: cosine, patience: null, precision: float32}
memory: {total: 400}
methods:
  - replay
  - wa
  - bic
  - {use: bic, label: bic_pycil, parts: {bias_correction: {epochs: 15, lr: 0.05, double_softmax: true}}}
  - {use: podnet, parts: {pooled_distillation: {weight: 5}}}   # PyCIL's weight
  - foster
  - derpp
  - {use: derpp, label: derpp_mammoth, head: {name: reserved, outputs: 20}}
  - er_ace
seeds: [0]
