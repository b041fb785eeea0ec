# For recipes whose papers train from scratch, at rates that would wreck pretrained weights.
# It is what PILOT (LAMDA-CL/LAMDA-PILOT at 5240714) gives fine-tuning and iCaRL on CIFAR-100.
pretrained_schedule:
  epochs: 20
  optimizer: sgd
  lr: 1e-3
  batch_size: 128
  schedule: constant
  weight_decay: 2e-4
  repeat_to_steps: 800  # as many as it takes there; at so low a rate, a few dozen leave the head untrained
  first_task: {weight_decay: 5e-4}
