# ICICLE with drift fusion's replay, from the settings that birds-20's search chose for ICICLE and nothing retuned.
extends: birds-20-patch-variants.yaml
name: birds-20-fused
methods: [{use: [icicle_plus, drift_fusion]}]
seeds: [0]
search: null
