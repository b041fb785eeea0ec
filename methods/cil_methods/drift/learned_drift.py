from cil_bench.api import Context, Part, Phase
from cil_methods.drift.gaussian_replay import GaussianReplay
from cil_methods.drift.models import DriftEstimator
from cil_methods.drift.options import LearnedDriftOptions


class LearnedDrift(Part):
    options: LearnedDriftOptions

    def __init__(self, options: LearnedDriftOptions) -> None:
        super().__init__(options)
        self.estimator: DriftEstimator | None = None

    def begin_task(self, ctx: Context) -> None:
        means = ctx.part(GaussianReplay).class_means.clone()
        self.estimator = DriftEstimator(self.options, ctx.embeddings(ctx.train), ctx.train.labels, means)

    def end_epoch(self, ctx: Context) -> None:
        if ctx.epoch % self.options.stage_epochs == 0 and ctx.epoch < ctx.epochs:
            self._revive(ctx)

    def end_phase(self, ctx: Context, phase: Phase) -> None:
        if ctx.epoch == ctx.epochs:
            self._revive(ctx)

    def end_task(self, ctx: Context) -> None:
        self.estimator = None

    def _revive(self, ctx: Context) -> None:
        assert self.estimator is not None
        ctx.part(GaussianReplay).class_means = self.estimator.revive(ctx.embeddings(ctx.train))
