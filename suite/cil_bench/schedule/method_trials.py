"""One method in one setting: its search, if it has one, and then a trial for each seed."""

from functools import cached_property

from cil_bench.base.hashing import digest
from cil_bench.base.wording import counted
from cil_bench.plan.settings import WHOLE_STREAM, PlannedStream, Setting
from cil_bench.plan.warnings import data_warnings, method_warnings
from cil_bench.schedule.search.method_search import MethodSearch
from cil_bench.schedule.search.sampling import proposals_behind
from cil_bench.spec.methods.method import Method
from cil_bench.spec.trial import Trial
from cil_bench.spec.values import Precision, Values
from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate, Manifest, Row
from cil_bench.store.stored_trials import StoredTrials

# A teacher's forward pass, relative to a training step.
_TEACHER_COST = 0.35
_IN_PROTOCOL = {
    "test_share",
    "split_seed",
    "resize",
    "interpolation",
    "value_range",
    "shots",
    "full_first_task",
    "imbalance",
    "imbalance_order",
}


class MethodTrials:
    def __init__(
        self,
        setting: Setting,
        index: int,
        prepared: PreparedPlan,
        stored: StoredTrials,
        precision: Precision,
        manifest: Manifest,
    ) -> None:
        self.setting = setting
        self.index = index
        self.method = setting.methods[index]
        self.label = self.method.label
        self._prepared = prepared
        self._precision = precision
        self._stored = stored
        self.search: MethodSearch | None = None
        self.trials: list[Trial] = []
        """Empty until the settings are known."""
        if setting.tuning and index in setting.spaces:
            space = setting.spaces[index]
            search = setting.tuning.settings
            recorded = [c for c in manifest.candidates if (c.setting, c.method) == (setting.name, self.label)]
            if manifest.lacks_proposals:
                manifest.proposals.update(proposals_behind(recorded, space, search))
            self.search = MethodSearch(space, search, self._candidate, stored.record, manifest.proposals)

    def settle(self) -> bool:
        """Makes the trials for the seeds if their settings have just become known."""
        winner = self.search.winner if self.search else None
        if self.trials or (self.search and not winner):
            return False
        self.trials = self.likely_trials()
        return True

    def likely_trials(self) -> list[Trial]:
        """One for each seed. While the search goes on, they have the settings of a candidate of middling cost."""
        method = self.method
        if self.search and self.search.attempts:
            by_cost = sorted(self.search.attempts, key=lambda attempt: attempt.trial.work(len(attempt.trial.tasks)))
            method = self.setting.resolver.resolve(
                self.index, (self.search.winner or by_cost[len(by_cost) // 2]).params
            )
        return [self._trial(method, stream, is_search=False) for stream in self.setting.streams_of(method)]

    def _trial(self, method: Method, stream: PlannedStream, is_search: bool) -> Trial:
        trial = self._prepared.trial(method, stream, self._precision, is_search)
        return self._stored.under_stored_key(trial)

    def will_adopt(self, trial: Trial) -> bool:
        """Whether this ranked trial need only score what the search's winner has trained."""
        tuning = self.setting.tuning
        is_searched_seed = tuning and trial.scored_on == "test" and trial.seed == tuning.stream.seed
        return bool(is_searched_seed and self.searches_a_ranked_stream)

    @cached_property
    def trains(self) -> bool:
        return self.method.trains

    @property
    def search_may_continue(self) -> bool:
        """Whether an appended task would lengthen the search's trials, and they have training to lose."""
        return bool(self.setting.tuning and self.setting.tuning.tuned_on == WHOLE_STREAM and self.trains)

    @cached_property
    def searches_a_ranked_stream(self) -> bool:
        """Whether the search's winner will have trained just as one of the seeds must."""
        tuning = self.setting.tuning
        if not self.search or not tuning or not self.setting.holds_out(self.method):
            return False
        streams = [tuning.stream, *(stream for stream in self.setting.streams if stream.seed == tuning.stream.seed)]
        searched, *ranked = (self._trial(self.method, stream, is_search=True).key for stream in streams)
        return searched in ranked

    def cost(self, trial: Trial, tasks_done: float | None = None) -> float:
        has_teacher = any(part.uses_teacher for part in self.method.parts.values())
        work = trial.work(len(trial.tasks) if tasks_done is None else tasks_done)
        return work * trial.image_size**2 * (1 + _TEACHER_COST * has_teacher)

    def rows(self) -> list[Row]:
        spec = self.setting.resolver.spec
        size = self.setting.streams[0].image_size
        # Only what departs from the defaults counts, so a spec may or may not spell those out.
        test_split = spec.dataset.model_dump(include=_IN_PROTOCOL, exclude_defaults=True).items()
        protocol = digest(spec.dataset.name, spec.dataset.crop is False, size, spec.scenario.model_dump(), *test_split)
        dataset = spec.dataset.name + ", uncropped" * (spec.dataset.crop is False)
        return [
            Row(
                setting=self.setting.name,
                protocol=protocol,
                method=self.label,
                seed=stream.seed,
                track=self.method.track,
                memory=self.method.memory.title if self.method.memory else "",
                tuning=self.tuning,
                reconstruction=any(recipe.reconstruction for recipe in self.method.recipes),
                ours=self.method.ours,
                backbone=self._backbone_title,
                dataset=dataset + ", other classes" * stream.has_other_classes,
                cautions=self._cautions[position],
                pool=self._prepared.dataset_digests[self.setting.name],
                is_sampled=stream.source is not stream.source.whole(),
                leaked_images=self._prepared.images.leaked_images(stream),
                claims=[claim for claim in self.setting.published_figures if claim.method == self.label],
                key=self.trials[position].key if self.trials else None,
                search_failure=self.search.failure if self.search else None,
            )
            for position, stream in enumerate(self.setting.streams_of(self.method))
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
        return self._trial(method, self.setting.tuning.stream, is_search=True)

    @cached_property
    def _backbone_title(self) -> str:
        """As its trials will have it, which may name a file's weights or another form of the model."""
        stream = self.setting.streams_of(self.method)[0]
        return self._prepared.trial(self.method, stream, self._precision, is_search=False).backbone_title

    @cached_property
    def _cautions(self) -> list[list[str]]:
        """For each seed."""
        setting = self.setting
        images = self._prepared.images
        return [
            [caution.text for caution in (*data_warnings(setting, stream), *images.warnings(stream))]
            + list(method_warnings(stream, self.method))
            for stream in setting.streams_of(self.method)
        ]

    @property
    def tuning(self) -> str:
        if not self.search or not self.setting.tuning:
            return self.setting.resolver.spec.methods[self.index].tuned or "not tuned"
        return f"{counted(self.search.size, 'trial')} on {self.setting.tuning.tuned_on}"


def trials_by_method(
    prepared: PreparedPlan, folder: OutputFolder, precision: Precision, manifest: Manifest
) -> list[MethodTrials]:
    stored = StoredTrials(folder, prepared.plan.catalogue)
    return [
        MethodTrials(setting, index, prepared, stored, precision, manifest)
        for setting in prepared.plan.settings
        for index in range(len(setting.methods))
    ]
