title: ICICLE (as described)
summary: ICICLE as its paper describes it. Its settings were made for thousands of steps a task.
citation: Rymarczyk et al., ICICLE - Interpretable Class Incremental Continual Learning, ICCV 2023
stores: a teacher
steps: 14000  # 26 epochs of batches of 75, on 1,350 images that are augmented about 30 times
head: {name: protopnet, layer_norm: false}
parts:
  cross_entropy: {classes: seen}
  interpretability_regulariser: {}
  prototype_initialisation: {start: proximity, first_start: random, per_class: false}
  bias_compensation: {}
train:
  lr_scale: {new_classes: 1}
  weight_decay: 1e-4
  schedule: step
  step_epochs: 5
  step_factor: 0.5
  patience: 12
# The paper's, for CUB-200 in 4 tasks. The repeats and the angles stand for its 30 augmented copies of each image.
paper_schedule: {epochs: 26, batch_size: 75, repeat_to_steps: 14040, augment: {rotation: 15, shear: 10}}
search:
  interpretability_regulariser.weight: {loguniform: [0.003, 1]}
