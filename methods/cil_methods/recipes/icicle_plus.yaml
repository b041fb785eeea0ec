title: ICICLE+
summary: Our variation of ICICLE for small data sets. Prototypical parts whose explanations are kept in place.
citation: Rymarczyk et al., ICICLE - Interpretable Class Incremental Continual Learning, ICCV 2023
stores: a teacher
ours: true
head: protopnet_plus
# The paper's bias compensation is left out. It lowered the accuracy on pretrained weights, though not from scratch.
parts:
  interpretability_regulariser: {weight: 0.3, target: features}
search:
  interpretability_regulariser.weight: {loguniform: [0.003, 1]}
