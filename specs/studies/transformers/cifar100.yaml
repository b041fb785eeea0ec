# CIFAR-100 in 10 tasks on ViT-B/16, with each method's own schedule. See docs/transformers.md.
# The papers differ in class order and preprocessing. These are PILOT's.
name: transformers-cifar100
dataset: {name: cifar100, image_size: 224, resize: 256, interpolation: bicubic, validation: 0}
scenario: {tasks: 10, order: seed}
seeds: [1993]
backbone: {name: vit_base_patch16_224.augreg_in21k, pool: model, normalize: false}
train: {augment: {resized_crop: {scale: [0.05, 1]}}}
methods:
  - {use: l2p, backbone: &original {name: vit_base_patch16_224.orig_in21k}}   # the weights that its authors link to
  - {use: dualprompt, backbone: *original}
  - {use: coda_prompt, backbone: {name: vit_base_patch16_224.augreg_in21k_ft_in1k}}
  - aper
  - ranpac_adapter
  - slca
  - ease
  - inflora
published:
  figures:
    - {method: l2p, value: 0.8383, tolerance: 0.015, source: "Wang et al., CVPR 2022", note: &vote "Its code chooses prompts by a vote over the test batch, and ours for each image alone. On our short bird study the vote was worth up to 2 points"}
    - {method: dualprompt, value: 0.8651, tolerance: 0.015, source: "Wang et al., ECCV 2022", note: *vote}
    - {method: coda_prompt, value: 0.8625, tolerance: 0.015, source: "Smith et al., CVPR 2023"}
    - {method: ranpac_adapter, value: 0.922, tolerance: 0.015, source: "McDonnell et al., NeurIPS 2023"}
    - {method: slca, value: 0.9153, tolerance: 0.015, source: "Zhang et al., ICCV 2023"}
    - {method: inflora, value: 0.8651, tolerance: 0.015, source: "Liang and Li, CVPR 2024"}
