extends: schedules/pilot.yaml
title: LUCIR
summary: Stored images, a cosine head, distillation of the embeddings' directions, and a margin against new classes.
citation: Hou et al., Learning a Unified Classifier Incrementally via Rebalancing, CVPR 2019
stores: images and a teacher
head: {name: cosine, initial_scale: 1}
parts:
  cross_entropy: {classes: seen}
  rehearsal: {}
  cosine_distillation: {}
  margin_ranking: {}
  signed_features: {}
train: {lr_scale: {old_classes: 0}}
# From hshustc/CVPR19_Incremental_Learning, for CIFAR-100.
paper_schedule: {epochs: 160, optimizer: sgd, lr: 0.1, batch_size: 128, milestones: [80, 120], weight_decay: 5e-4}
search:
  cosine_distillation.weight: {loguniform: [0.3, 30]}
