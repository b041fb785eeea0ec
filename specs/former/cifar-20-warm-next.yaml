extends: ../cifar-21-40-warm.yaml
name: cifar-20-warm-next
