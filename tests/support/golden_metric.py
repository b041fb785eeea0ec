"""A metric for the golden values, which changes with an option that moves scores and no prediction."""

from cil_bench.plugin import Metric, Plugin


def spread(scores, labels, tasks):
    """The mean distance between an image's highest and lowest score."""
    return (scores.amax(1) - scores.amin(1)).mean()


plugin = Plugin(metrics=[Metric("spread", spread)])
