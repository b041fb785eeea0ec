extends: ../birds-20-patch-variants.yaml
name: birds-20-ideas
