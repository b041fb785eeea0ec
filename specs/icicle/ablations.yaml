# Tables 4 and 5, and Figures 6 and 7. Each row is scored with and without compensation.
extends: cub-4.yaml
name: icicle-ablations
methods:
  - use: icicle
    label: no regulariser, random start
    parts: {prototype_initialisation: &random {start: random}}
    without: [interpretability_regulariser]
  - {use: icicle, label: random start, parts: {prototype_initialisation: *random}}
  - {use: icicle, label: distant start, parts: {prototype_initialisation: {start: distant}}}
  - {use: icicle, label: all-patch start, parts: {prototype_initialisation: {start: all}}}
  - icicle
  - use: icicle
    label: on features, random start
    parts: {interpretability_regulariser: {target: features}, prototype_initialisation: *random}
  - use: icicle
    label: on distances, random start
    parts: {interpretability_regulariser: {target: distances}, prototype_initialisation: *random}
  - {use: icicle, label: negative last layer, parts: {last_layer: {}}}
published:
  figures:
    - {method: "no regulariser, random start", metric: final_acc/uncompensated, value: 0.182, tolerance: 0.02, source: &table4 "Rymarczyk et al., ICCV 2023, Table 4"}
    - {method: random start, metric: final_acc/uncompensated, value: 0.280, tolerance: 0.02, source: *table4}
    - {method: icicle, metric: final_acc/uncompensated, value: 0.335, tolerance: 0.02, source: *table4}
    - {method: icicle, value: 0.350, tolerance: 0.02, source: *table4}
    - {method: distant start, metric: final_acc/uncompensated, value: 0.290, tolerance: 0.02, source: &table5 "Rymarczyk et al., ICCV 2023, Table 5"}
    - {method: all-patch start, metric: final_acc/uncompensated, value: 0.297, tolerance: 0.02, source: *table5}
    - {method: "on features, random start", metric: final_acc/uncompensated, value: 0.261, tolerance: 0.02, source: &figure7 "Rymarczyk et al., ICCV 2023, Figure 7"}
    - {method: "on distances, random start", metric: final_acc/uncompensated, value: 0.230, tolerance: 0.02, source: *figure7}
