extends: schedules/pycil.yaml
title: MEMO
summary: Stored images, and one more last stage for every task. The earlier stages are shared, and go on training.
citation: Zhou et al., A Model or 603 Exemplars - Towards Memory-Efficient Class-Incremental Learning, ICLR 2023
stores: images, and a last stage for each task
head: widening
parts:
  cross_entropy: {classes: seen}
  rehearsal: {}
  auxiliary_loss: {}
  weight_alignment: {}
paper_schedule: {epochs: 170, milestones: [80, 120, 150]}   # LAMDA-CL/PyCIL, exps/memo.json
search:
  train.lr: {loguniform: [1e-4, 1e-2]}
