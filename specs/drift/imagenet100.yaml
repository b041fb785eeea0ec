# Table 4: ImageNet-Subset, in 10 and 20 steps, and in 5.
extends: cifar100.yaml
name: drift-imagenet100
dataset: imagenet100
backbone: {name: resnet18, pretrained: false}
train: {augment: {crop_padding: 16, brightness: 0}}
published:
  train_images: null   # it depends on the list of classes
  test_images: 5000
  figures:
    - {method: icarl, value: 0.547, tolerance: 0.02, source: &table4 "Toldo and Ozay, CVPR 2022, supplement, Table 4", where: {scenario.tasks: 11}}
    - {method: icarl, value: 0.487, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}}
    - {method: lucir, value: 0.575, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}}
    - {method: lucir, value: 0.455, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}}
    - {method: pass, value: 0.581, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}}
    - {method: pass, value: 0.472, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}}
    - {method: sdc, value: 0.586, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}}
    - {method: sdc, value: 0.471, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}}
    - {method: feature_drift, value: 0.591, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}}
    - {method: feature_drift, value: 0.506, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}}
    - {method: semantic_drift, value: 0.593, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}}
    - {method: semantic_drift, value: 0.504, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}}
    - {method: drift_fusion, value: 0.597, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}}
    - {method: drift_fusion, value: 0.515, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}}
    - {method: feature_drift-vae, value: 0.593, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}}
    - {method: feature_drift-vae, value: 0.509, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}}
    - {method: semantic_drift-vae, value: 0.595, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}}
    - {method: semantic_drift-vae, value: 0.510, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}}
    - {method: drift_fusion-vae, value: 0.602, tolerance: 0.02, source: *table4, where: {scenario.tasks: 11}}
    - {method: drift_fusion-vae, value: 0.516, tolerance: 0.02, source: *table4, where: {scenario.tasks: 21}}
