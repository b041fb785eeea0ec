"""A Ray worker's side of a job."""

import time
from collections.abc import Iterator
from typing import Any

from ray import tune

from cil_bench.schedule.executors.ray_environment import restore_home
from cil_bench.worker.jobs import Event, Job, Workspace
from cil_bench.worker.plugins import catalogue_of

_REPORT_EVERY_SECONDS = 1.0


class CilTrial(tune.Trainable):
    """Each step runs until there is something to tell the driver."""

    def setup(self, config: dict[str, str]) -> None:
        restore_home()
        self._events = _job_events(
            Job.model_validate_json(config["job"]), Workspace.model_validate_json(config["workspace"])
        )

    def reset_config(self, new_config: dict[str, str]) -> bool:
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        started = time.monotonic()
        for event in self._events:
            if not event.is_progress or not event.epochs or time.monotonic() - started >= _REPORT_EVERY_SECONDS:
                return {"event": event.model_dump_json()}
        return {"done": True}


def _job_events(job: Job, workspace: Workspace) -> Iterator[Event]:
    from cil_bench.worker.trial_run import run_job

    yield from run_job(job, workspace, catalogue_of(workspace))
