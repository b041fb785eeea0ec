extends: schedules/mammoth.yaml  # the paper has no class-incremental setting
title: MAS
summary: Penalises changes to the weights to which earlier tasks' outputs were most sensitive.
citation: Aljundi et al., Memory Aware Synapses - Learning What (not) to Forget, ECCV 2018
stores: the last weights and their importances
parts:
  sensitivity_penalty: {}
search:
  sensitivity_penalty.weight: {loguniform: [1e-3, 100]}
