# CIFAR-100 in 10 tasks with 2,000 stored images, and each method's schedule in PyCIL. See docs/rehearsal.md.
extends: ../../protocols/pycil-cifar100.yaml
name: rehearsal-cifar100
methods:
  - bic
  - wa
  - podnet
  - {use: foster, train: {augment: {auto_augment: cifar10, cutout: 16}}}   # as in its paper
published:
  figures:
    - {method: bic, value: 0.51, tolerance: 0.02, source: &pycil "Zhou et al., PyCIL, 2023", note: &plot "Read from a plot"}
    - {method: wa, value: 0.52, tolerance: 0.02, source: *pycil, note: *plot}
    - {method: podnet, value: 0.37, tolerance: 0.02, source: *pycil, note: *plot}
    - {method: foster, metric: avg_inc_acc, value: 0.729, tolerance: 0.02, source: "Wang et al., ECCV 2022", note: "Its boosting_beta falls from 0.98 to 0.94 over the tasks"}
