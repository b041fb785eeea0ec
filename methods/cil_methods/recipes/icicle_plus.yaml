title: ICICLE+
summary: Our variation of ICICLE for small data sets. Prototypical parts whose explanations are kept in place.
citation: Rymarczyk et al., ICICLE - Interpretable Class Incremental Continual Learning, ICCV 2023
stores: a teacher
ours: true
head: protopnet
parts:
  interpretability_regulariser: {}
  prototype_initialisation: {start: proximity}
  bias_compensation: {}
search:
  interpretability_regulariser.weight: {loguniform: [0.003, 1]}
