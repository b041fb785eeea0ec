extends: schedules/pycil.yaml
title: iCaRL
summary: Stored images and sigmoid distillation, predicting by the stored images' means.
citation: Rebuffi et al., iCaRL - Incremental Classifier and Representation Learning, CVPR 2017
stores: images, their means and a teacher
parts:
  cross_entropy: {classes: seen, form: sigmoid}
  rehearsal: {}
  sigmoid_distillation: {}
  exemplar_means: {}
# The authors' for CIFAR-100. Their loss is a mean over 100 outputs and ours is the sum, so their rate of 2 and their
# weight decay of 1e-5 are the same as these.
paper_schedule: {epochs: 70, lr: 0.02, weight_decay: 1e-3, milestones: [49, 63], step_factor: 0.2, first_task: null}
search:
  sigmoid_distillation.weight: {loguniform: [0.03, 10]}
