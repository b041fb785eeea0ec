extends: ../cifar-20-warm-classifiers.yaml
