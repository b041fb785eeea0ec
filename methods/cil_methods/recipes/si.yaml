extends: schedules/mammoth.yaml  # the paper has no class-incremental setting
title: SI
summary: Penalises changes to the weights that did most to lower earlier tasks' losses.
citation: Zenke et al., Continual Learning Through Synaptic Intelligence, ICML 2017
stores: the last weights and their importances
parts:
  path_penalty: {}
search:
  path_penalty.weight: {loguniform: [0.03, 300]}
