"""Describes the trials of one method in one setting: its search, if it has one, and then a trial for each seed."""

from functools import cached_property

from cil_bench.base.wording import counted
from cil_bench.plan.settings import WHOLE_STREAM, PlannedStream, Setting
from cil_bench.plan.warnings import method_warnings
from cil_bench.schedule.data_facts import data_facts
from cil_bench.schedule.search.method_search import MethodSearch
from cil_bench.schedule.search.sampling import proposals_behind
from cil_bench.schedule.selection import Selection
from cil_bench.schedule.trial_work import trial_work
from cil_bench.spec.methods.method import Method
from cil_bench.spec.trial import Trial
from cil_bench.spec.values import Precision, Values
from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate, Manifest, Row
from cil_bench.store.stored_trials import StoredTrials


class MethodTrials:
    """Makes one method's trials, and describes them as rows and candidates for the reports.

    Attributes:
        index: The method's position in the setting.
        search: Its hyperparameter search, if it has one.
        trials: The ranked trials, one for each seed. The list is empty until `settle` has made them.
        chosen_seeds: The seeds that this run trains. Without any, it does not run the search either.
        trains_again: Whether it trains those seeds anew, even if they are finished.
    """

    def __init__(
        self,
        setting: Setting,
        index: int,
        prepared: PreparedPlan,
        stored: StoredTrials,
        precision: Precision,
        manifest: Manifest,
        selection: Selection,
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
        seeds = [stream.seed for stream in setting.streams]
        self.chosen_seeds = [seed for seed in seeds if selection.has(setting.name, self.label, seed)]
        self.trains_again = selection.again
        if setting.tuning and index in setting.spaces:
            space = setting.spaces[index]
            search = setting.tuning.settings
            if manifest.lacks_proposals:
                own = (setting.name, self.label)
                recorded = [entry for entry in manifest.candidates if (entry.setting, entry.method) == own]
                manifest.proposals.update(proposals_behind(recorded, space, search))
            self.search = MethodSearch(space, search, self._search_trial, stored.record, manifest.proposals)

    def settle(self) -> bool:
        """Makes the ranked trials if their settings have just become known, and says whether it did."""
        is_searching = self.search is not None and self.search.winner is None
        if self.trials or is_searching:
            return False
        self.trials = self.likely_trials()
        return True

    def likely_trials(self) -> list[Trial]:
        """Returns a trial for each seed. Until the search has a winner, a candidate of middling cost stands in."""
        method = self.method
        if self.search and self.search.attempts:
            by_cost = sorted(self.search.attempts, key=lambda attempt: self.cost(attempt.trial))
            likely = self.search.winner or by_cost[len(by_cost) // 2]
            method = self.setting.resolver.resolve(self.index, likely.params)
        return [self._trial(method, stream, is_search=False) for stream in self.setting.streams_of(method)]

    def chosen(self, trials: list[Trial]) -> list[Trial]:
        """Returns those of the ranked trials that this run trains."""
        return [trial for trial in trials if trial.seed in self.chosen_seeds]

    def _trial(self, method: Method, stream: PlannedStream, is_search: bool) -> Trial:
        evaluate_every = self.setting.resolver.spec.evaluate_every
        if is_search and self.setting.tuning and self.setting.tuning.settings.metric != "anytime_acc":
            evaluate_every = None
        trial = self._prepared.trial(method, stream, self._precision, is_search, evaluate_every)
        return self._stored.under_stored_key(trial)

    def will_adopt(self, trial: Trial) -> bool:
        """Says whether this ranked trial need only score what the search's winner has trained."""
        tuning = self.setting.tuning
        if not tuning or trial.scored_on != "test" or self.trains_again:
            return False
        return trial.seed == tuning.stream.seed and self.searches_a_ranked_stream

    @cached_property
    def trains(self) -> bool:
        """Whether the method runs any epochs."""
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
        # The test images must then be scored while it trains.
        if self.setting.resolver.spec.evaluate_every and self.method.predicts_at_any_time:
            return False
        searched_key = self._trial(self.method, tuning.stream, is_search=True).key
        same_seed = [stream for stream in self.setting.streams if stream.seed == tuning.stream.seed]
        return any(self._trial(self.method, stream, is_search=True).key == searched_key for stream in same_seed)

    def cost(self, trial: Trial, tasks_done: float | None = None) -> float:
        """Returns a rough measure of the time that the trial's first `tasks_done` tasks take, or all its tasks."""
        return trial_work(trial, self.method, tasks_done)

    def rows(self) -> list[Row]:
        """Returns a row of the results for each seed."""
        return [
            Row(
                **facts,
                method=self.label,
                track=self.method.track,
                memory=self.method.memory.title if self.method.memory else "",
                tuning=self.tuning,
                reconstruction=any(recipe.reconstruction for recipe in self.method.recipes),
                ours=self.method.ours,
                backbone=self._backbone_title,
                claims=[claim for claim in self.setting.published_figures if claim.method == self.label],
                key=self.trials[position].key if self.trials else None,
                search_failure=self.search.failure if self.search else None,
            )
            for position, facts in enumerate(self._facts_by_seed)
        ]

    def candidates(self) -> list[Candidate]:
        """Returns the search's candidates so far, as the manifest stores them."""
        if not self.search:
            return []
        winner = self.search.winner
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
            for number, attempt in enumerate(self.search.attempts, 1)
        ]

    def _search_trial(self, params: Values) -> Trial:
        assert self.setting.tuning
        method = self.setting.resolver.resolve(self.index, params)
        return self._trial(method, self.setting.tuning.stream, is_search=True)

    @cached_property
    def _backbone_title(self) -> str:
        """The backbone's title is taken from a trial, since that may name a file's weights or another model."""
        stream = self.setting.streams_of(self.method)[0]
        return self._prepared.trial(self.method, stream, self._precision, is_search=False).backbone_title

    @cached_property
    def _facts_by_seed(self) -> list[Values]:
        """Each seed's data as its row describes it, with the warnings about this method on that data."""
        by_seed = []
        for stream in self.setting.streams_of(self.method):
            facts = data_facts(self._prepared, self.setting, stream)
            facts["cautions"] += method_warnings(stream, self.method)
            by_seed.append(facts)
        return by_seed

    @property
    def tuning(self) -> str:
        """The leaderboard shows these words on how the method was tuned, such as "8 trials on the whole stream"."""
        if not self.search or not self.setting.tuning:
            return self.setting.resolver.spec.methods[self.index].tuned or "not tuned"
        return f"{counted(self.search.size, 'trial')} on {self.setting.tuning.tuned_on}"


def trials_by_method(
    prepared: PreparedPlan,
    folder: OutputFolder,
    precision: Precision,
    manifest: Manifest,
    selection: Selection | None = None,
) -> list[MethodTrials]:
    """Returns the trials of every method in every setting, in the spec's order."""
    stored = StoredTrials(folder, prepared.plan.catalogue)
    return [
        MethodTrials(setting, index, prepared, stored, precision, manifest, selection or Selection())
        for setting in prepared.plan.settings
        for index in range(len(setting.methods))
    ]
