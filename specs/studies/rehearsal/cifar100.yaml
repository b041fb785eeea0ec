# CIFAR-100 in 10 tasks with 2,000 stored images, and each method's schedule in PyCIL. See docs/evidence.md.
extends: ../../protocols/pycil-cifar100.yaml
name: rehearsal-cifar100
methods:
  - bic
  - wa
  - podnet
  # Its authors lower boosting_beta from 0.98 to 0.94 over these tasks. Ours is constant, so their figure is not stated.
  - use: foster
    train: {augment: {auto_augment: cifar10, cutout: 16}}   # as in G-U-N/ECCV22-FOSTER
    parts: {boosting: {compression_share: 0.765}}   # 130 epochs after 170
published:
  classes: 100
  train_images: 50000
  test_images: 10000
  figures:
    - {method: bic, value: 0.51, tolerance: 0.02, source: &pycil "Zhou et al., PyCIL, 2023", note: &plot "Read from a plot. Their ResNet-32 has shortcuts without weights"}
    - {method: wa, value: 0.52, tolerance: 0.02, source: *pycil, note: *plot}
    - {method: podnet, value: 0.37, tolerance: 0.02, source: *pycil, note: *plot}
