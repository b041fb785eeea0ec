# ImageNet-R in 40 tasks. It needs --set dataset.root=FOLDER.
extends: ease-cifar100.yaml
name: ease-imagenet-r
dataset: {name: imagenet_r}
scenario: {tasks: 40}
methods:
  - {use: l2p, train: {epochs: 10, batch_size: 32}}
  - {use: dualprompt, train: {epochs: 10}}
  - {use: coda_prompt, parts: {composed_prompts: {components_per_task: 2}}, train: {epochs: 50}}
  - simplecil
  - {use: aper, train: &adapting {epochs: 10, lr: 0.05, batch_size: 16, weight_decay: 5e-3}}
  - {use: ease, train: {<<: *adapting, epochs: 20}}
published:
  figures:
    - {method: l2p, value: 0.5922, tolerance: 0.015, source: &ease "Zhou et al., CVPR 2024, Table 1", note: &vote "Its code chooses prompts by a vote over the test batch, and ours for each image alone. On our short bird study the vote was worth up to 2 points"}
    - {method: l2p, metric: avg_inc_acc, value: 0.6653, tolerance: 0.015, source: *ease, note: *vote}
    - {method: dualprompt, value: 0.5522, tolerance: 0.015, source: *ease, note: *vote}
    - {method: dualprompt, metric: avg_inc_acc, value: 0.6331, tolerance: 0.015, source: *ease, note: *vote}
    - {method: coda_prompt, value: 0.5508, tolerance: 0.015, source: *ease}
    - {method: coda_prompt, metric: avg_inc_acc, value: 0.6442, tolerance: 0.015, source: *ease}
    - {method: simplecil, value: 0.5455, tolerance: 0.015, source: *ease}
    - {method: simplecil, metric: avg_inc_acc, value: 0.6258, tolerance: 0.015, source: *ease}
    - {method: aper, value: 0.6433, tolerance: 0.015, source: *ease}
    - {method: aper, metric: avg_inc_acc, value: 0.7235, tolerance: 0.015, source: *ease}
    - {method: ease, value: 0.7058, tolerance: 0.015, source: *ease}
    - {method: ease, metric: avg_inc_acc, value: 0.7831, tolerance: 0.015, source: *ease}
