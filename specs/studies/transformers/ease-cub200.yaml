# CUB-200 in 20 tasks, uncropped. The figures are for PILOT's split of the images: name it as a `folder` to match them.
extends: ease-cifar100.yaml
name: ease-cub200
dataset: {name: cub200, crop: false}
methods:
  - {use: l2p, train: {epochs: 5}}
  - {use: dualprompt, train: {epochs: 5}}
  - {use: coda_prompt, parts: {composed_prompts: {components_per_task: 5}}}
  - simplecil
  - aper
  - {use: ease, parts: {subspace_means: {others_weight: 0.05}}, train: {lr: 0.008, batch_size: 32}}
published:
  figures:
    - {method: l2p, value: 0.5625, tolerance: 0.015, source: &ease "Zhou et al., CVPR 2024, Table 1", note: &vote "Its code chooses prompts by a vote over the test batch, and ours for each image alone. On our short bird study the vote was worth up to 2 points"}
    - {method: l2p, metric: avg_inc_acc, value: 0.6705, tolerance: 0.015, source: *ease, note: *vote}
    - {method: dualprompt, value: 0.6654, tolerance: 0.015, source: *ease, note: *vote}
    - {method: dualprompt, metric: avg_inc_acc, value: 0.7747, tolerance: 0.015, source: *ease, note: *vote}
    - {method: coda_prompt, value: 0.7337, tolerance: 0.015, source: *ease}
    - {method: coda_prompt, metric: avg_inc_acc, value: 0.84, tolerance: 0.015, source: *ease}
    - {method: simplecil, value: 0.8673, tolerance: 0.015, source: *ease}
    - {method: simplecil, metric: avg_inc_acc, value: 0.922, tolerance: 0.015, source: *ease}
    - {method: aper, value: 0.8673, tolerance: 0.015, source: *ease}
    - {method: aper, metric: avg_inc_acc, value: 0.9221, tolerance: 0.015, source: *ease}
    - {method: ease, value: 0.8681, tolerance: 0.015, source: *ease}
    - {method: ease, metric: avg_inc_acc, value: 0.9223, tolerance: 0.015, source: *ease}
