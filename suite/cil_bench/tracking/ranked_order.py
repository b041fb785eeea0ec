"""Keeps the methods' runs in their ranked order, with their trials beneath them, and loses nothing of the user's.

MLflow nests runs only while it sorts them by their start, and it loads the latest first. So the summaries start just
after the last trial, a millisecond apart. It cannot change a metric either, so a summary whose numbers have changed is
replaced, and hands on what the user added.
"""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from cil_bench.tracking.run_description import Run
from cil_bench.tracking.stored_runs import (
    COLOUR_TAG,
    CONTENT_TAG,
    IDENTITY_TAG,
    NOTE_TAG,
    OUR_COLOUR_TAG,
    OUR_NAME_TAG,
    PARENT_TAG,
    StoredRun,
)
from cil_bench.tracking.summary_runs import Summary

if TYPE_CHECKING:
    from cil_bench.tracking.mlflow_store import MlflowStore


def sync_ranking(store: "MlflowStore", summaries: Sequence[Summary], study: Run) -> None:
    """Makes the store show the study's run first, then the summaries in their order, and then everything else."""
    store.reload()
    stored_summaries = defaultdict(list)
    for stored in store.runs:
        if stored.is_summary:
            stored_summaries[_setting_and_method(stored.tags)].append(stored)
    predecessors = [stored_summaries.pop(_setting_and_method(summary.run.tags), []) for summary in summaries]

    stored_study = store.find(study)
    runs_below = [stored for stored in store.runs if not stored.is_summary and stored is not stored_study]
    # The summaries that are left belong to methods that have left the study.
    for of_method in stored_summaries.values():
        for stored in of_method:
            if _has_users_work(store, stored):
                store.set_tags(stored, {"rank": "", "ranked_by": "", "current": "false", CONTENT_TAG: "earlier"})
                runs_below.append(stored)
            else:
                _delete_and_free_children(store, stored)

    latest_start = max((stored.started for stored in runs_below), default=study.ended or 0)
    study_start = latest_start + len(summaries) + 1
    for place, (summary, of_method) in enumerate(zip(summaries, predecessors, strict=True), 1):
        current = _sync_summary(store, summary, started=study_start - place)
        for predecessor in of_method:
            if predecessor is not current and not current.is_deleted:
                _hand_over(store, predecessor, current)
        _nest_children(store, summary, current)
    stored_study = store.sync(replace(study, started=study_start, ended=study_start))
    store.move(stored_study, study_start)


def _setting_and_method(tags: dict[str, str]) -> tuple[str | None, str | None]:
    return tags.get("setting"), tags.get("method")


def _sync_summary(store: "MlflowStore", summary: Summary, started: int) -> StoredRun:
    """Stores the run that sums up one method's seeds, and returns it.

    MLflow lists runs by their start time, so `started` puts the run at its rank. Only the folder's own store can change
    a start time. In any other a new run is made, and the caller hands the old one's notes on to it and deletes it.
    """
    run = replace(summary.run, started=started, ended=started + summary.milliseconds)
    stored = store.find(run)
    if stored and not stored.is_deleted:
        was_moved = store.move(stored, started)
        if not was_moved:
            # Once the store has forgotten the run, `sync` creates another that starts at the right time.
            del store.by_identity[run.identity]
    stored = store.sync(run)
    if stored.has_former_status_tag and not stored.is_deleted:
        store.client.delete_tag(stored.id, "status")
        del stored.tags["status"]
    # A summary's marks can change while its numbers stay.
    if stored.name != run.name and not stored.is_renamed and not stored.is_deleted:
        store.client.update_run(stored.id, name=run.name)
        store.set_tags(stored, {OUR_NAME_TAG: run.name})
        stored.name = run.name
    return stored


def _nest_children(store: "MlflowStore", summary: Summary, parent: StoredRun) -> None:
    """Puts the method's trials and search, and no other run of ours, under its summary, and gives them its colour."""
    children = [store.by_identity[identity] for identity in summary.children if identity in store.by_identity]
    for stored in [parent, *children]:
        tags = {}
        if not stored.is_recoloured:
            tags[COLOUR_TAG] = summary.colour
            tags[OUR_COLOUR_TAG] = summary.colour
        if stored is not parent and not parent.is_deleted:
            tags[PARENT_TAG] = parent.id
        store.set_tags(stored, tags)
    for stored in _children(store.runs, parent):
        # MLflow would show a deleted parent again as long as a run is nested under it.
        if stored not in children or parent.is_deleted:
            _unnest(store, stored)


def _hand_over(store: "MlflowStore", old: StoredRun, new: StoredRun) -> None:
    """Gives the old summary's tags, name, artifacts and children to the new one, and deletes the old one."""
    store.set_tags(new, old.users_tags)
    if old.is_renamed:
        store.client.update_run(new.id, name=old.name)
    if store.client.list_artifacts(old.id):
        with tempfile.TemporaryDirectory() as scratch:
            downloaded = store.client.download_artifacts(old.id, "", scratch)
            store.client.log_artifacts(new.id, downloaded)
    for child in _children([*store.runs, *store.foreign_runs], old):
        store.set_tags(child, {PARENT_TAG: new.id})
    # A link to a deleted run still opens it, and the old means must not pass for the present ones.
    notice = f"These means are out of date. [The present ones]({store.path_of(new)})"
    store.set_tags(old, {NOTE_TAG: f"{notice}\n\n{old.users_tags.get(NOTE_TAG, '')}".rstrip()})
    _delete(store, old)


def _has_users_work(store: "MlflowStore", summary: StoredRun) -> bool:
    """Says whether the user has tagged or renamed the summary, or has put runs or artifacts under it."""
    if summary.users_tags or summary.is_renamed or _children(store.foreign_runs, summary):
        return True
    return bool(store.client.list_artifacts(summary.id))


def _delete_and_free_children(store: "MlflowStore", summary: StoredRun) -> None:
    for child in _children(store.runs, summary):
        _unnest(store, child)
    _delete(store, summary)


def _delete(store: "MlflowStore", stored: StoredRun) -> None:
    # Without its identity, it does not pass for a run that the user deleted.
    store.set_tags(stored, {IDENTITY_TAG: "replaced", "current": "false", "rank": ""})
    store.client.delete_run(stored.id)
    stored.is_deleted = True


def _children(runs: Sequence[StoredRun], parent: StoredRun) -> list[StoredRun]:
    return [stored for stored in runs if stored.tags.get(PARENT_TAG) == parent.id and not stored.is_deleted]


def _unnest(store: "MlflowStore", stored: StoredRun) -> None:
    store.client.delete_tag(stored.id, PARENT_TAG)
    del stored.tags[PARENT_TAG]
