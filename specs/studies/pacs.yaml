# PACS (Li, Yang, Song and Hospedales, 2017) as a stream of four domains, with one budget of steps. See docs/evidence.md.
name: pacs
dataset: {name: folder, root: "${CIL_DATA}/PACS", image_size: 96}
scenario: {kind: domain, domains: [photo, art_painting, cartoon, sketch], order: sorted}
backbone: {name: resnet18.a1_in1k, frozen: [conv1, bn1, layer1, layer2, layer3]}
train: {steps: 100, batch_size: 32}
memory: {per_class: 20}
methods: [finetune, lwf, ewc, ncm, replay]
