"""Takes an output folder and its checkpoint storage over for one run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cil_bench.plan.data_identity import location_digests
from cil_bench.plan.settings import Plan
from cil_bench.report.paper_facts import paper_names
from cil_bench.schedule.run_jobs import leased_storage
from cil_bench.spec.values import Precision
from cil_bench.store.folder import OutputFolder
from cil_bench.store.folder_conflicts import set_aside_other_study
from cil_bench.store.records import Manifest
from cil_bench.store.storage import Storage
from cil_bench.worker.hardware import Hardware


@dataclass(frozen=True)
class ClaimedFolder:
    """Holds an output folder that no other run can write to.

    Attributes:
        storage: Where the checkpoints go, under this run's lease.
        manifest: The folder's manifest, with what this run's spec says of the whole study. It has yet to be saved.
        is_manifest_changed: Whether any of that differs from what the folder has stored.
        precision: What `train.precision: auto` means in this folder.
    """

    folder: OutputFolder
    storage: Storage
    manifest: Manifest
    is_manifest_changed: bool
    precision: Precision


@contextmanager
def claim_folder(
    folder: OutputFolder, plan: Plan, hardware: Callable[[], Hardware], say: Callable[[str], None]
) -> Iterator[ClaimedFolder]:
    """Locks the folder and leases its storage. `hardware` may start Ray, so it is asked only for a new folder."""
    with folder.claimed() as stored:
        set_aside_other_study(plan, folder, say)
        with leased_storage(plan, folder, stored.id) as storage, folder.kept_current(storage.is_held, say):
            # A folder keeps its first precision, so that another machine does not train everything again.
            precision = stored.precision or hardware().precision
            of_this_run = {
                "name": plan.spec.name,
                "precision": precision,
                "storage": storage.location if plan.spec.checkpoints.storage else None,
                "places": location_digests(plan),
                "metrics": list(plan.catalogue.metric_descriptions.values()),
                "paper_names": paper_names(plan),
                "quoted": plan.quoted,
            }
            manifest = stored.model_copy(update=of_this_run)
            yield ClaimedFolder(folder, storage, manifest, manifest != stored, precision)
