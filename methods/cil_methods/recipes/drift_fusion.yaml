extends: pass.yaml
title: Drift fusion
summary: PASS, with the Gaussians moved by a feature-drift and a semantic-drift model that are trained to agree.
citation: Toldo and Ozay, Bring Evanescent Representations to Life in Lifelong Class Incremental Learning, CVPR 2022
stores: class means and radii, drift models and a teacher
reconstruction: true
parts:
  gaussian_replay: {spread: per_class}
  learned_drift: {}
