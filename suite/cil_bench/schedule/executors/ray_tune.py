"""Runs each job as a Ray Tune trial. The coordinator is Tune's searcher, so jobs can depend on earlier results."""

import contextlib
import io
import pickle
from pathlib import Path
from typing import Any

from ray import tune

from cil_bench.schedule.executors.dispatcher import Dispatcher, cause_of_death
from cil_bench.schedule.executors.ray_trial import CilTrial


def run_experiment(dispatcher: Dispatcher, scratch: Path) -> None:
    """Runs one Tune experiment, until the dispatcher has no further job for it."""
    tuner = tune.Tuner(
        CilTrial,
        tune_config=tune.TuneConfig(
            search_alg=_JobSearcher(dispatcher),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=str(scratch / "tune"),
            stop=_Gate(dispatcher),
            callbacks=[_Listener(dispatcher)],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    )
    with contextlib.redirect_stdout(io.StringIO()):
        tuner.fit()
    dispatcher.finish()


class _NotSaved:
    """Pickles as nothing. Tune pickles its searcher and callbacks into snapshots that we never restore."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _JobSearcher(_NotSaved, tune.search.Searcher):
    """Gives Tune the dispatcher's jobs in place of sampled configs."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self._dispatcher = dispatcher

    def suggest(self, trial_id: str) -> Any:
        return self.FINISHED if self._dispatcher.is_exhausted else self._dispatcher.next_config(trial_id)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """The listener handles this: it also gets the error."""


class _Gate(_NotSaved, tune.Stopper):
    """Stops a worker when the dispatcher says that it may not go on."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return not self._dispatcher.may_continue(result)

    def stop_all(self) -> bool:
        return False


class _Listener(_NotSaved, tune.Callback):
    """Passes Tune's news on to the dispatcher."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **_: Any) -> None:
        self._dispatcher.on_result(trial.trial_id, result)

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **_: Any) -> None:
        self._dispatcher.on_end(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **_: Any) -> None:
        self._dispatcher.on_end(trial.trial_id, _cause_of_death(trial))

    def on_step_end(self, iteration: int, trials: list[Any], **_: Any) -> None:
        self._dispatcher.on_tick()


def _cause_of_death(trial: Any) -> str:
    """Returns a few words on why a Tune trial ended with an error."""
    # Tune's own getters read its storage, which these files have not reached yet.
    if trial.pickled_error_file:
        error = pickle.loads(Path(trial.pickled_error_file).read_bytes())
        cause = getattr(error, "cause", None) or error
        return cause_of_death(f"{type(cause).__name__}: {cause}")
    return cause_of_death(Path(trial.error_file).read_text() if trial.error_file else "")
