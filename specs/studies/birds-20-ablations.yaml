# ICICLE's parts on birds-20 with one thing changed at a time, from the strongest regulariser in birds-20's grid.
extends: birds-20.yaml
name: birds-20-ablations
options:
  interpretability_regulariser: {weight: 1, target: similarities}
  prototype_initialisation: {start: proximity, share: 0.9}
methods:
  - &whole {use: icicle_plus, label: icicle_plus on protopnet, head: protopnet, parts: &compensated {bias_compensation: {}}}
  - <<: *whole
    label: no regulariser, random start
    parts: &random {<<: *compensated, prototype_initialisation: {start: random}}
    without: [interpretability_regulariser]
  - {<<: *whole, label: random start, parts: *random}
  # The more distant half: 90% of the patches would be nearly all of them.
  - {<<: *whole, label: distant start, parts: {<<: *compensated, prototype_initialisation: {start: distant, share: 0.5}}}
  - {<<: *whole, label: all-patch start, parts: {<<: *compensated, prototype_initialisation: {start: all}}}
  - {<<: *whole, label: on features, parts: {<<: *compensated, interpretability_regulariser: {target: features}}}
  - {<<: *whole, label: on distances, parts: {<<: *compensated, interpretability_regulariser: {target: distances}}}
  - {<<: *whole, label: negative last layer, parts: {<<: *compensated, last_layer: {}}}
seeds: [0]
search: null
