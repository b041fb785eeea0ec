# ICICLE on birds-20 with one thing changed at a time, from the settings that birds-20's search chose.
extends: birds-20.yaml
name: birds-20-ablations
options:
  interpretability_regulariser: {weight: 1}
  prototype_initialisation: {share: 0.9}
methods:
  - icicle
  - use: icicle
    label: no regulariser, random start
    parts: &random {prototype_initialisation: {start: random}}
    without: [interpretability_regulariser]
  - {use: icicle, label: random start, parts: *random}
  # The more distant half: 90% of the patches would be nearly all of them.
  - {use: icicle, label: distant start, parts: {prototype_initialisation: {start: distant, share: 0.5}}}
  - {use: icicle, label: all-patch start, parts: {prototype_initialisation: {start: all}}}
  - {use: icicle, label: on features, parts: {interpretability_regulariser: {target: features}}}
  - {use: icicle, label: on distances, parts: {interpretability_regulariser: {target: distances}}}
  - {use: icicle, label: negative last layer, parts: {last_layer: {}}}
seeds: [0]
search: null
