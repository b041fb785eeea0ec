# From grypesc/AdaGauss at 2487d07: its script for CIFAR-100, and for pretrained weights its scripts for CUB-200.
paper_schedule: &from_scratch
  epochs: 200
  milestones: [60, 120, 180]
  repeat_to_steps: 4000
  first_task: {batch_size: 64}  # with its four rotations, a batch has 256 images again
pretrained_schedule:
  <<: *from_scratch
  lr_scale: {backbone: 0.1}
