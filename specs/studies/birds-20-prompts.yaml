# The prompt methods of birds-20-transformers on three seeds, as one seed says little after 50 steps a task.
extends: birds-20-transformers.yaml
name: birds-20-prompts
methods:
  - l2p
  - dualprompt
  - coda_prompt
  # PILOT departs from the authors' code in these values.
  - use: dualprompt
    label: dualprompt_as_pilot
    head: {initial_weights: normal}
    parts: {dual_prompts: {key_weight: 0.1}}
    train: {lr: 1e-3}
  - use: l2p
    label: l2p_as_pilot
    head: {initial_weights: normal}
    parts: {prompt_pool: {key_weight: 0.1}}
seeds: [0, 1, 2]
