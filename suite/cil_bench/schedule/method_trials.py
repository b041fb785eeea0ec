"""One method in one setting: its search, if it has one, and then a trial for each seed."""

from functools import cached_property

from cil_bench.identity import digest
from cil_bench.plan.settings import Setting
from cil_bench.schedule.search.method_search import MethodSearch
from cil_bench.spec.trial import Trial
from cil_bench.spec.values import Precision, Values
from cil_bench.store.folder import OutputFolder
from cil_bench.store.preparation import PreparedPlan
from cil_bench.store.records import Candidate, Row

# A teacher's forward pass, relative to a training step.
_TEACHER_COST = 0.35
_IN_PROTOCOL = {
    "test_share",
    "split_seed",
    "resize",
    "interpolation",
    "shots",
    "full_first_task",
    "imbalance",
    "imbalance_order",
}


class MethodTrials:
    def __init__(
        self, setting: Setting, index: int, prepared: PreparedPlan, folder: OutputFolder, precision: Precision
    ) -> None:
        self.setting, self.index, self.method = setting, index, setting.methods[index]
        self.label = self.method.label
        self._prepared, self._precision = prepared, precision
        self.search: MethodSearch | None = None
        self.trials: list[Trial] = []
        """Empty until the settings are known."""
        if setting.tuning and index in setting.spaces:
            self.search = MethodSearch(setting.spaces[index], setting.tuning.settings, self._candidate, folder.record)

    def settle(self) -> bool:
        """Makes the trials for the seeds if their settings have just become known."""
        winner = self.search.winner if self.search else None
        if self.trials or (self.search and not winner):
            return False
        method = self.setting.resolver.resolve(self.index, winner.params) if winner else self.method
        # Untuned methods get the validation images back too, or they would train on less than their rivals.
        refit = bool(self.setting.tuning and self.setting.tuning.settings.refit)
        self.trials = [self._prepared.trial(method, s, self._precision, False, refit) for s in self.setting.streams]
        return True

    @cached_property
    def searches_a_ranked_stream(self) -> bool:
        """Whether the search's winner will have trained just as one of the seeds must."""
        tuning = self.setting.tuning
        if not self.search or not tuning or tuning.settings.refit:
            return False
        streams = [tuning.stream, *(stream for stream in self.setting.streams if stream.seed == tuning.stream.seed)]
        searched, *ranked = (self._prepared.trial(self.method, s, self._precision, is_search=True).key for s in streams)
        return searched in ranked

    def cost(self, trial: Trial) -> float:
        has_teacher = any(part.uses_teacher for part in self.method.parts.values())
        return trial.work(len(trial.tasks)) * trial.image_size**2 * (1 + _TEACHER_COST * has_teacher)

    def rows(self) -> list[Row]:
        spec = self.setting.resolver.spec
        size = self.setting.streams[0].image_size
        # Left out at its defaults, so that folders written without these keys still merge.
        test_split = spec.dataset.model_dump(include=_IN_PROTOCOL, exclude_defaults=True).items()
        protocol = digest(spec.dataset.name, spec.dataset.crop is False, size, spec.scenario.model_dump(), *test_split)
        return [
            Row(
                setting=self.setting.name,
                protocol=protocol,
                method=self.label,
                seed=stream.seed,
                track=self.method.track,
                tuning=self._tuning(),
                reconstruction=any(recipe.reconstruction for recipe in self.method.recipes),
                ours=self.method.ours,
                backbone=self.method.backbone.title,
                dataset=spec.dataset.name + ", uncropped" * (spec.dataset.crop is False),
                leaked_images=self._prepared.images.leaked_images(stream),
                claims=[claim for claim in self.setting.claims if claim.method == self.label],
                key=self.trials[position].key if self.trials else None,
                search_failure=self.search.failure if self.search else None,
            )
            for position, stream in enumerate(self.setting.streams)
        ]

    def candidates(self) -> list[Candidate]:
        winner = self.search.winner if self.search else None
        return [
            Candidate(
                setting=self.setting.name,
                method=self.label,
                trial=number,
                params=attempt.params,
                key=attempt.trial.key,
                status=attempt.status,
                tasks=attempt.tasks,
                validation_score=attempt.score,
                chosen=attempt is winner,
            )
            for number, attempt in enumerate(self.search.attempts if self.search else [], 1)
        ]

    def _candidate(self, params: Values) -> Trial:
        assert self.setting.tuning
        method = self.setting.resolver.resolve(self.index, params)
        return self._prepared.trial(method, self.setting.tuning.stream, self._precision, is_search=True)

    def _tuning(self) -> str:
        if not self.search or not self.setting.tuning:
            return "not tuned"
        return f"{self.search.size} trial{'s' * (self.search.size > 1)} on {self.setting.tuning.protocol}"


def trials_by_method(prepared: PreparedPlan, folder: OutputFolder, precision: Precision) -> list[MethodTrials]:
    return [
        MethodTrials(setting, index, prepared, folder, precision)
        for setting in prepared.plan.settings
        for index in range(len(setting.methods))
    ]
