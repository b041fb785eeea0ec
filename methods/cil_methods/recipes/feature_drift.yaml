extends: drift_fusion.yaml
summary: PASS, with the Gaussians moved by a model that learns how embeddings move.
parts:
  learned_drift: {models: feature}
