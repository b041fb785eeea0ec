# Figure 9: the share of positions that the regulariser holds, from 1 of 49 to all. The values between are ours.
extends: cub-4.yaml
name: icicle-regulariser-mask
methods: [icicle]
matrix:
  options.interpretability_regulariser.mask_share: [0.02, 0.1, 0.25, 0.5, 1]
published: null   # the paper has curves, and no printed values
