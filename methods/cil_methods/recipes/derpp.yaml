extends: schedules/mammoth.yaml
title: DER++
summary: Dark Experience Replay++, which replays stored images against their old logits. It is no relative of der.
citation: Buzzega et al., Dark Experience for General Continual Learning - a Strong, Simple Baseline, NeurIPS 2020
stores: images and their logits
parts:
  cross_entropy: {classes: seen}
  dark_replay: {}
search:
  dark_replay.logit_weight: {loguniform: [0.03, 3]}
