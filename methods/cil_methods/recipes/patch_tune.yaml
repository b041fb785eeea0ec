title: Patch tune
summary: Each class mean as a few real training patches, on a backbone that trains under ICICLE's regulariser.
stores: a teacher
ours: true
head: patch_bank
parts:
  interpretability_regulariser: {}
search:
  interpretability_regulariser.weight: {loguniform: [0.003, 1]}
