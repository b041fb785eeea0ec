extends: schedules/mammoth.yaml  # the paper's setting is online, with one pass over the images
title: GEM
summary: Stored images that are never trained on, but keep each step from raising the loss of any earlier task.
citation: Lopez-Paz and Ranzato, Gradient Episodic Memory for Continual Learning, NeurIPS 2017
stores: images
parts:
  cross_entropy: {classes: seen}
  gradient_constraints: {}
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
