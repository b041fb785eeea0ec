"""Runs a job in a Ray worker."""

import time
from collections.abc import Iterator
from typing import Any

from ray import tune

from cil_bench.schedule.executors.ray_environment import restore_home
from cil_bench.worker.jobs import Job, Workspace
from cil_bench.worker.plugins import catalogue_of

_REPORT_EVERY_SECONDS = 1.0


class CilTrial(tune.Trainable):
    """Runs one job after another for Tune. Each call of `step` runs until there is something to tell the driver."""

    _has_greeted = False

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> Any:
        return tune.PlacementGroupFactory([config["request"]])

    def setup(self, config: dict[str, Any]) -> None:
        restore_home()
        self._results = _job_results(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """Gives this process its next job, which spares importing torch again."""
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        if not self._has_greeted:
            # The driver checks a node that it has not seen before it asks for the next step.
            self._has_greeted = True
            return {"greeting": True}
        return next(self._results, {"done": True})


def _job_results(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Runs the job in `config`, and yields its events as Tune's results."""
    from cil_bench.worker.trial_run import run_job

    job = Job.model_validate_json(config["job"])
    workspace = Workspace.model_validate_json(config["workspace"])
    reported = time.monotonic()
    for event in run_job(job, workspace, catalogue_of(workspace)):
        # Short epochs would flood the driver, so most of their events are dropped.
        only_counts_an_epoch = event.is_progress and event.epochs > 0
        if not only_counts_an_epoch or time.monotonic() - reported >= _REPORT_EVERY_SECONDS:
            yield {"event": event.model_dump_json()}
            reported = time.monotonic()
        if event.spoils_worker:
            raise RuntimeError("Tune reuses any worker that does not raise.")
