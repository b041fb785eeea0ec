# Figure 8: the regulariser's weight, over the supplement's values. A sweep is scored on test images, so it shows a
# trend and must not choose a setting; `search` does that.
extends: cub-4.yaml
name: icicle-regulariser-weight
methods: [icicle]
matrix:
  options.interpretability_regulariser.weight: [0, 1e-4, 5e-4, 1e-3, 5e-3, 0.01, 0.05, 0.1, 0.5, 5, 10]
published: null   # the paper has curves, and no printed values
