# What most methods share in PyCIL (LAMDA-CL/PyCIL at f3509b8) on CIFAR-100. Each has its own epochs for the later tasks.
extends: pilot.yaml
paper_schedule:
  optimizer: sgd
  lr: 0.1
  batch_size: 128
  weight_decay: 2e-4
  first_task: {epochs: 200, milestones: [60, 120, 170], weight_decay: 5e-4}
