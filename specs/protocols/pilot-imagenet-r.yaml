# PILOT's ImageNet-R in 10 tasks of 20 classes, from its exps/*_inr.json. It needs --set dataset.root=FOLDER.
extends: pilot-cifar100.yaml
name: pilot-imagenet-r
dataset: {name: imagenet_r}
memory: {per_class: 20}
per_recipe:
  icarl:
    train: {batch_size: 32}
  der:
    train: {batch_size: 64}
  l2p:
    train: {epochs: 10, batch_size: 32}
  dualprompt:
    train: {epochs: 10}
  coda_prompt:
    train: {epochs: 50}
  aper:
    train: &adapting {epochs: 10, lr: 0.05, batch_size: 16, weight_decay: 5e-3, first_task: {weight_decay: 5e-3}}
  ranpac_adapter:
    train: *adapting
  ease:
    train: {<<: *adapting, epochs: 20}
  slca:
    train: {epochs: 5, schedule: constant, milestones: []}   # its milestone lies past the last epoch
