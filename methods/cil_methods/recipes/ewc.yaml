extends: schedules/pycil.yaml
title: EWC
summary: Penalises changes to the weights that mattered to earlier tasks.
citation: Kirkpatrick et al., Overcoming Catastrophic Forgetting in Neural Networks, PNAS 2017
stores: the last weights and their Fisher information
parts:
  fisher_penalty: {}
# PyCIL's first task. The later ones are FACIL's, whose weight the penalty has, with a cosine in place of its plateaus.
paper_schedule:
  epochs: 200
  momentum: 0
  batch_size: 64
  schedule: cosine
  weight_decay: 0
  first_task: {momentum: 0.9, batch_size: 128}
search:
  fisher_penalty.weight: {loguniform: [10, 1e6]}
