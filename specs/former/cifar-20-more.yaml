extends: ../cifar-20-untuned-baselines.yaml
