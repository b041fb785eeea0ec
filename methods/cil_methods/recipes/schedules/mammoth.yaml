# What Mammoth (aimagelab/mammoth at e75a491) gives DER++ on CIFAR-100. It is the suite of that method's authors.
extends: pilot.yaml
paper_schedule:
  epochs: 50
  optimizer: sgd
  lr: 0.03
  momentum: 0
  batch_size: 32
  milestones: [35, 45]
  step_factor: 0.2
