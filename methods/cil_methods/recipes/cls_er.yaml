extends: schedules/pilot.yaml
title: CLS-ER
summary: Replays stored images against two moving averages of the network, and predicts by the slower one.
citation: Arani et al., Learning Fast, Learning Slow - A General Continual Learning Method based on Complementary Learning System, ICLR 2022
stores: images, and two copies of the network
steps: 15600  # 50 epochs of batches of 32, on 2 classes of CIFAR-10
parts:
  cross_entropy: {classes: seen}
  dual_memory: {}
# From NeurAI-Lab/CLS-ER, for CIFAR-10. The slow average needs about as many steps to follow the network.
paper_schedule: {epochs: 50, optimizer: sgd, lr: 0.1, momentum: 0, batch_size: 32, schedule: constant, repeat_to_steps: 15600}
pretrained_schedule: {repeat_to_steps: 15600}
# Its authors' values for one pass over MNIST.
online:
  parts:
    dual_memory: {weight: 2, decay: 0.99, stable_rate: 0.9, plastic_rate: 1}
search:
  dual_memory.stable_rate: {loguniform: [0.03, 1]}
