extends: drift_fusion.yaml
title: Feature drift
summary: PASS, with the Gaussians moved by a model that learns how embeddings move.
stores: class means and radii, drift models and a teacher
parts:
  learned_drift: {models: feature}
