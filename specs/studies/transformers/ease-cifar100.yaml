# Table 1 of EASE's paper: CIFAR-100 in 20 tasks. The rivals have PILOT's settings, as the paper does not give theirs.
extends: cifar100.yaml
name: ease-cifar100
scenario: {tasks: 20}
per_recipe:
  l2p:
    options: {linear: {initial_weights: normal}, prompt_pool: {key_weight: 0.1}}
  dualprompt:
    train: {lr: 1e-3}
    options: {linear: {initial_weights: normal}, dual_prompts: {key_weight: 0.1}}
methods:
  - {use: l2p, train: {epochs: 5}}
  - {use: dualprompt, train: {epochs: 5}}
  - {use: coda_prompt, parts: {composed_prompts: {components_per_task: 5}}}
  - simplecil
  - aper
  - ease
published:
  figures:
    - {method: l2p, value: 0.7993, tolerance: 0.015, source: &ease "Zhou et al., CVPR 2024, Table 1", note: &vote "Its code chooses prompts by a vote over the test batch, and ours for each image alone. On our short bird study the vote was worth up to 2 points"}
    - {method: l2p, metric: avg_inc_acc, value: 0.8594, tolerance: 0.015, source: *ease, note: *vote}
    - {method: dualprompt, value: 0.8115, tolerance: 0.015, source: *ease, note: *vote}
    - {method: dualprompt, metric: avg_inc_acc, value: 0.8787, tolerance: 0.015, source: *ease, note: *vote}
    - {method: coda_prompt, value: 0.8196, tolerance: 0.015, source: *ease}
    - {method: coda_prompt, metric: avg_inc_acc, value: 0.8911, tolerance: 0.015, source: *ease}
    - {method: simplecil, value: 0.8126, tolerance: 0.015, source: *ease}
    - {method: simplecil, metric: avg_inc_acc, value: 0.8757, tolerance: 0.015, source: *ease}
    - {method: aper, value: 0.8515, tolerance: 0.015, source: *ease}
    - {method: aper, metric: avg_inc_acc, value: 0.9065, tolerance: 0.015, source: *ease}
    - {method: ease, value: 0.858, tolerance: 0.015, source: *ease}
    - {method: ease, metric: avg_inc_acc, value: 0.9151, tolerance: 0.015, source: *ease}
