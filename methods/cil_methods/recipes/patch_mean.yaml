title: Patch mean
summary: Nearest class mean on a frozen backbone, with each mean spelled out as a few real training patches.
stores: nothing
ours: true
head: patch_bank
parts:
  no_training: {}
search:
  patch_bank.prototypes_per_class: [10, 20, 40]
  patch_bank.region_share: {uniform: [0.02, 0.5]}
