extends: ../birds-20-untuned-baselines.yaml
