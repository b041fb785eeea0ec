title: CODA-Prompt
summary: A frozen transformer attends to a sum of all tasks' prompts, weighted for each image.
citation: Smith et al., CODA-Prompt - Continual Decomposed Attention-based Prompting for Rehearsal-Free Continual Learning, CVPR 2023
stores: prompts, keys and attention vectors for each task
parts:
  composed_prompts: {}
train: {optimizer: adam, lr: 1e-3, batch_size: 128, schedule: quarter_cosine, lr_scale: {backbone: 0}}
paper_schedule: {epochs: 20}   # GT-RIPL/CODA-Prompt, configs/cifar-100_prompt.yaml
search:
  train.lr: {loguniform: [3e-4, 3e-2]}
