# Table 2 of Hsu, Liu, Ramasamy and Kira (2018), with the settings of GT-RIPL/Continual-Learning-Benchmark at d78b997.
# See docs/evidence.md. MNIST is downloaded, unless you add --set dataset.root=FOLDER.
name: split-mnist
dataset: {name: mnist, padding: 2, image_size: 32}
scenario: {tasks: 5, order: labels}
seeds: [0, 1, 2, 3, 4]
backbone: {name: mlp, hidden: [400, 400], normalize: {mean: [0.1, 0.1, 0.1], std: [0.2752, 0.2752, 0.2752]}}
train:
  epochs: 4
  batch_size: 128
  optimizer: adam
  lr: 1e-3
  momentum: 0
  schedule: constant
  keep_optimizer: true
  augment: {flip: false}
options:
  cross_entropy: {classes: seen}
  fisher_penalty: {images_per_gradient: 1, merge: sum}
  path_penalty: {damping: 0.1}
  sensitivity_penalty: {images_per_gradient: 128, outputs: mean}
  rehearsal: {selection: random, repeat_memory: true}
  gradient_constraints: {margin: 0.5, rehearse: true, batch_size: 1100}
# The source's penalty for EWC lacks our factor of a half, so each of its weights is doubled here.
matrix:
  variant:
    task:
      # The source has a head for each task here, and one of ten or two outputs in the other variants.
      methods:
        - {label: Adam, use: finetune}
        - {label: SGD, use: finetune, train: &sgd {optimizer: sgd, lr: 0.01}}
        - {label: L2, use: finetune, parts: {weight_anchor: {}}}
        - {label: Online EWC, use: ewc}
        - {label: SI, use: si}
        - {label: MAS, use: mas}
        - {label: Rehearsal 1100, use: replay, memory: {total: 1100}}
        - {label: Rehearsal 4400, use: replay, memory: {total: 4400}}
        - {label: GEM, use: gem, memory: {total: 1100}, train: *sgd}
        - {label: Offline, use: joint}
      options:
        cross_entropy: {classes: own_task}
        weight_anchor: {weight: 0.01}
        fisher_penalty: {weight: 800, classes: task}
        path_penalty: {weight: 300}
        sensitivity_penalty: {weight: 1, classes: task}
    domain:
      scenario: {kind: domain}
      options:
        reserved: {outputs: 2}
        weight_anchor: {weight: 0.5}
        fisher_penalty: {weight: 1400}
        path_penalty: {weight: 3000}
        sensitivity_penalty: {weight: 10000}
    class:
      options:
        reserved: {outputs: 10, trains_unseen: false}
        weight_anchor: {weight: 100}
        fisher_penalty: {weight: 200}
        path_penalty: {weight: 600}
        sensitivity_penalty: {weight: 1}
methods:
  - {label: Adam, use: finetune, head: reserved}
  - {label: SGD, use: finetune, head: reserved, train: *sgd}
  - {label: L2, use: finetune, head: reserved, parts: {weight_anchor: {}}}
  - {label: Online EWC, use: ewc, head: reserved}
  - {label: SI, use: si, head: reserved}
  - {label: MAS, use: mas, head: reserved}
  - {label: Rehearsal 1100, use: replay, head: reserved, memory: {total: 1100}}
  - {label: Rehearsal 4400, use: replay, head: reserved, memory: {total: 4400}}
  - {label: GEM, use: gem, head: reserved, memory: {total: 1100}, train: *sgd}
  - {label: Offline, use: joint, head: reserved}
# A tolerance is one point, or the published standard deviation where that is larger. The six figures near 20 in the
# class column are left out: any method that forgets everything meets them.
published:
  classes: 10
  train_images: 60000
  test_images: 10000
  figures:
    - &task {method: Adam, value: 0.9346, tolerance: 0.0201, source: &hsu "Hsu et al., 2018, Table 2", where: {variant: task}, metric: final_acc_task_aware}
    - {<<: *task, method: SGD, value: 0.9798, tolerance: 0.01}
    - {<<: *task, method: L2, value: 0.9818, tolerance: 0.01}
    - {<<: *task, method: Online EWC, value: 0.9804, tolerance: 0.011}
    - {<<: *task, method: SI, value: 0.9856, tolerance: 0.01}
    - {<<: *task, method: MAS, value: 0.9922, tolerance: 0.01}
    - {<<: *task, method: Rehearsal 1100, value: 0.9940, tolerance: 0.01}
    - {<<: *task, method: Rehearsal 4400, value: 0.9957, tolerance: 0.01}
    - {<<: *task, method: GEM, value: 0.9842, tolerance: 0.01}
    - {<<: *task, method: Offline, value: 0.9952, tolerance: 0.01}
    - &domain {method: Adam, value: 0.5516, tolerance: 0.0138, source: *hsu, where: {variant: domain}}
    - {<<: *domain, method: SGD, value: 0.6320, tolerance: 0.01}
    - {<<: *domain, method: L2, value: 0.6600, tolerance: 0.0373}
    - {<<: *domain, method: Online EWC, value: 0.5733, tolerance: 0.0144}
    - {<<: *domain, method: SI, value: 0.6476, tolerance: 0.0309}
    - {<<: *domain, method: MAS, value: 0.6857, tolerance: 0.0685}
    - {<<: *domain, method: Rehearsal 1100, value: 0.9516, tolerance: 0.01}
    - {<<: *domain, method: Rehearsal 4400, value: 0.9711, tolerance: 0.01}
    - {<<: *domain, method: GEM, value: 0.9616, tolerance: 0.01}
    - {<<: *domain, method: Offline, value: 0.9859, tolerance: 0.01}
    - &class {method: Rehearsal 1100, value: 0.9078, tolerance: 0.01, source: *hsu, where: {variant: class}}
    - {<<: *class, method: Rehearsal 4400, value: 0.9559, tolerance: 0.01}
    - {<<: *class, method: GEM, value: 0.9220, tolerance: 0.01}
    - {<<: *class, method: Offline, value: 0.9753, tolerance: 0.01}
