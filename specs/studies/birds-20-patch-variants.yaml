# Variants of our interpretable learners. See docs/interpretable.md.
# The stored study is untuned. `--set search.trials=6` gives each variant birds-20's search budget.
extends: birds-20.yaml
name: birds-20-patch-variants
options:
  # As birds-20's search chose for ICICLE.
  interpretability_regulariser: {weight: 1}
  prototype_initialisation: {share: 0.9}
methods:
  - use: patch_mean
    label: patch_mean, best patch only
    head: {region_share: 0.02}
    search: {patch_bank.prototypes_per_class: [10, 20, 40], patch_pursuit.candidate_share: [0.16, 1]}
  - use: patch_mean
    label: patch_mean, first task adapted
    parts: {no_training: {adapt_pretrained: true}}
    search: &rates {train.lr: [1e-4, 3e-4, 1e-3], patch_bank.prototypes_per_class: [20, 40]}
  - {use: finetune, head: patch_bank, label: patch_tune without the regulariser, search: *rates}
  - use: patch_tune
    label: patch_tune with replay
    parts: {patch_replay: {}, linear_drift: {}}
    search: {interpretability_regulariser.weight: [0.01, 0.1, 1], train.lr: [3e-4, 1e-3]}
  - &fused
    use: [icicle_plus, drift_fusion]
    search: {feature_distillation.weight: [0.1, 1, 10], replay_calibration.ridge: [1e-4, 1e-2]}
  - {<<: *fused, use: [icicle_plus, pass]}
  - {<<: *fused, use: [icicle_plus, sdc]}
  - {<<: *fused, use: [icicle_plus, pass], label: icicle_plus+linear drift, parts: {linear_drift: {}}}
  - use: icicle_plus
    label: icicle_plus with replay, uncalibrated
    parts: {patch_replay: {}}
    search: {patch_replay.weight: [0.1, 1, 10], patch_replay.spread: [0, 1]}
seeds: [0]
search: {trials: 0}
