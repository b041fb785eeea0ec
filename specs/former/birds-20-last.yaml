extends: ../birds-41-60-our-learners.yaml
name: birds-20-last
