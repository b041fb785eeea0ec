extends: ../birds-21-40-icicle.yaml
name: birds-20-next
