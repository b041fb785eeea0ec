extends: drift_fusion.yaml
title: Semantic drift
summary: PASS, with the Gaussians moved by a model that learns the old means from the new images' embeddings.
stores: class means and radii, drift models and a teacher
parts:
  learned_drift: {models: semantic}
