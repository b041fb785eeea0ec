# ICICLE on birds-20 with one thing changed at a time. The regulariser's weight is the one that birds-20's search chose.
extends: birds-20.yaml
name: birds-20-ablations
options:
  interpretability_regulariser: {weight: 1}
methods:
  - icicle
  - use: icicle
    label: no regulariser, random start
    parts: &random {prototype_initialisation: {start: random}}
    without: [interpretability_regulariser]
  - {use: icicle, label: random start, parts: *random}
  - {use: icicle, label: distant start, parts: {prototype_initialisation: {start: distant}}}
  - {use: icicle, label: all-patch start, parts: {prototype_initialisation: {start: all}}}
  - {use: icicle, label: on features, parts: {interpretability_regulariser: {target: features}}}
  - {use: icicle, label: on distances, parts: {interpretability_regulariser: {target: distances}}}
  - {use: icicle, label: unmasked, parts: {interpretability_regulariser: {mask_share: 1}}}
  - {use: icicle, label: negative last layer, parts: {last_layer: {}}}
  - {use: icicle, label: no final projection, parts: {projection: {at_end: false}}}
  - {use: icicle_paper, parts: &published {interpretability_regulariser: {weight: 0.01}}}
  - {use: icicle_code, parts: *published}
  # Five passes over 5 images a class make an epoch as long as the others'.
  - {use: gdumb, head: protopnet, label: gdumb-5, parts: {memory_only: {per_class: 5}}, train: {repeats: 5}}
  - {use: joint, head: protopnet}
seeds: [0]
search: null
