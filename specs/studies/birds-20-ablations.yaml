# ICICLE on birds-20 with one thing changed at a time, from the settings that birds-20's search chose.
extends: birds-20.yaml
name: birds-20-ablations
options:
  interpretability_regulariser: {weight: 1}
  prototype_initialisation: {share: 0.9}
methods:
  - icicle_plus
  - use: icicle_plus
    label: no regulariser, random start
    parts: &random {prototype_initialisation: {start: random}}
    without: [interpretability_regulariser]
  - {use: icicle_plus, label: random start, parts: *random}
  # The more distant half: 90% of the patches would be nearly all of them.
  - {use: icicle_plus, label: distant start, parts: {prototype_initialisation: {start: distant, share: 0.5}}}
  - {use: icicle_plus, label: all-patch start, parts: {prototype_initialisation: {start: all}}}
  - {use: icicle_plus, label: on features, parts: {interpretability_regulariser: {target: features}}}
  - {use: icicle_plus, label: on distances, parts: {interpretability_regulariser: {target: distances}}}
  - {use: icicle_plus, label: negative last layer, parts: {last_layer: {}}}
seeds: [0]
search: null
