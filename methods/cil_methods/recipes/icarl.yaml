extends: schedules/pycil.yaml
summary: Stored images and sigmoid distillation, predicting by the stored images' means.
citation: Rebuffi et al., iCaRL - Incremental Classifier and Representation Learning, CVPR 2017
stores: images, their means and a teacher
parts:
  cross_entropy: {classes: seen}
  rehearsal: {}
  sigmoid_distillation: {}
  exemplar_means: {}
# PyCIL's. The authors' rate of 2 suits only their loss, which is scaled otherwise.
paper_schedule: {epochs: 170, milestones: [80, 120]}
search:
  sigmoid_distillation.weight: {loguniform: [0.03, 10]}
