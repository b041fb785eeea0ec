# Tables 4 and 5, and Figures 6 and 7. Each row is scored with and without compensation.
extends: cub-4.yaml
name: icicle-ablations
methods:
  - use: icicle_paper
    label: no regulariser, random start
    parts: {prototype_initialisation: &random {start: random}}
    without: [interpretability_regulariser]
  - {use: icicle_paper, label: random start, parts: {prototype_initialisation: *random}}
  - {use: icicle_paper, label: distant start, parts: {prototype_initialisation: {start: distant}}}
  - {use: icicle_paper, label: all-patch start, parts: {prototype_initialisation: {start: all}}}
  - icicle_paper
  - use: icicle_paper
    label: on features, random start
    parts: {interpretability_regulariser: {target: features}, prototype_initialisation: *random}
  - use: icicle_paper
    label: on distances, random start
    parts: {interpretability_regulariser: {target: distances}, prototype_initialisation: *random}
  - {use: icicle_paper, label: negative last layer, parts: {last_layer: {}}}
