extends: pass.yaml
title: SDC
summary: PASS, with each Gaussian moved as the new images near it have moved. This is the drift-fusion paper's SDC.
citation: Yu et al., Semantic Drift Compensation for Class-Incremental Learning, CVPR 2020
stores: class means and radii, and a teacher
parts:
  gaussian_replay: {spread: per_class}
  neighbour_drift: {}
