"""cifar-20 with Avalanche's own strategies. Run it with the Python of an environment that has avalanche-lib."""

import torch
from avalanche.benchmarks import nc_benchmark
from avalanche.evaluation.metrics import accuracy_metrics
from avalanche.models import IncrementalClassifier
from avalanche.training import Naive
from avalanche.training.plugins import EvaluationPlugin, EWCPlugin, LwFPlugin, ReplayPlugin
from common import ArrayImages, cifar_transforms, pooled_resnet32, report, start
from torch import nn

arguments, data = start()
augmented, plain = cifar_transforms()
train = ArrayImages(data["train_pixels"], data["train_labels"], augmented)
test = ArrayImages(data["test_pixels"], data["test_labels"], plain)
benchmark = nc_benchmark(train, test, n_experiences=4, task_labels=False, shuffle=False)
model = nn.Sequential(pooled_resnet32(), IncrementalClassifier(64, initial_out_features=5))
plugins = {
    "finetune": lambda: [],
    "lwf": lambda: [LwFPlugin(alpha=1, temperature=2)],
    # Its penalty has no factor of a half, and its estimates are added without halving.
    "ewc": lambda: [EWCPlugin(5000 / 4, mode="online", decay_factor=0.5)],
    # By default it would add a whole batch of stored images to every batch, which is twice the work.
    "replay": lambda: [ReplayPlugin(mem_size=400, batch_size=58, batch_size_mem=6)],
}[arguments.method]()
strategy = Naive(
    model=model,
    optimizer=torch.optim.SGD(model.parameters(), 0.05, 0.9, weight_decay=2e-4),
    train_mb_size=64,
    eval_mb_size=64,
    train_epochs=arguments.epochs,
    device=arguments.device,
    plugins=plugins,
    evaluator=EvaluationPlugin(accuracy_metrics(stream=True), loggers=[]),
)
for task, experience in enumerate(benchmark.train_stream):
    strategy.train(experience)
    scores = strategy.eval(benchmark.test_stream[: task + 1])
report(next(value for name, value in scores.items() if name.startswith("Top1_Acc_Stream/eval")))
