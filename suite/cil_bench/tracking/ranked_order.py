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

from cil_bench.tracking.stored_runs import COLOUR, CONTENT, IDENTITY, OUR_COLOUR, PARENT, Held
from cil_bench.tracking.summary_runs import Summary
from cil_bench.tracking.trial_runs import Run

if TYPE_CHECKING:
    from cil_bench.tracking.mlflow_store import MlflowStore


def sync_ranking(store: "MlflowStore", summaries: Sequence[Summary], study: Run) -> None:
    store.reload()
    former: dict[tuple[str | None, ...], list[Held]] = defaultdict(list)
    for held in filter(lambda held: held.is_summary, store.runs):
        former[held.tags.get("setting"), held.tags.get("method")].append(held)
    outdated = [former.pop((s.run.tags["setting"], s.run.tags["method"]), []) for s in summaries]
    kept = [held for gone in former.values() for held in gone if _retire(store, held)]
    below = [held for held in store.runs if not held.is_summary and held is not store.find(study)]
    top = max((held.started for held in [*below, *kept]), default=study.ended or 0) + len(summaries) + 1
    for place, (summary, earlier) in enumerate(zip(summaries, outdated, strict=True), 1):
        current = _place(store, summary, top - place)
        for held in earlier:
            if held is not current and not current.is_deleted:
                _hand_over(store, held, current)
        _nest(store, summary, current)
    store.move(store.sync(replace(study, started=top, ended=top)), top)


def _place(store: "MlflowStore", summary: Summary, started: int) -> Held:
    run = replace(summary.run, started=started, ended=started + summary.milliseconds)
    if (held := store.find(run)) and not held.is_deleted and not store.move(held, started):
        del store.by_identity[run.identity]
    return store.sync(run)


def _nest(store: "MlflowStore", summary: Summary, parent: Held) -> None:
    children = [store.by_identity[child] for child in summary.children if child in store.by_identity]
    for held in [parent, *children]:
        colour = {} if held.is_recoloured else {COLOUR: summary.colour, OUR_COLOUR: summary.colour}
        store.set_tags(held, colour | ({} if held is parent or parent.is_deleted else {PARENT: parent.id}))
    for held in _children(store.runs, parent):
        # The UI would otherwise show the deleted parent again.
        if held not in children or parent.is_deleted:
            _unnest(store, held)


def _hand_over(store: "MlflowStore", old: Held, new: Held) -> None:
    store.set_tags(new, old.users_tags)
    if old.is_renamed:
        store.client.update_run(new.id, name=old.name)
    if store.client.list_artifacts(old.id):
        with tempfile.TemporaryDirectory() as scratch:
            store.client.log_artifacts(new.id, store.client.download_artifacts(old.id, "", scratch))
    for held in _children([*store.runs, *store.others], old):
        store.set_tags(held, {PARENT: new.id})
    _delete(store, old)


def _retire(store: "MlflowStore", held: Held) -> bool:
    """For a method that has left the study. Says whether its summary stays, as it does if the user has added to it."""
    if held.users_tags or held.is_renamed or _children(store.others, held) or store.client.list_artifacts(held.id):
        store.set_tags(held, {"rank": "", "ranked_by": "", "current": "false", CONTENT: "earlier"})
        return True
    for child in _children(store.runs, held):
        _unnest(store, child)
    _delete(store, held)
    return False


def _delete(store: "MlflowStore", held: Held) -> None:
    # Without its identity, it does not pass for a run that the user deleted.
    store.set_tags(held, {IDENTITY: "replaced"})
    store.client.delete_run(held.id)
    held.is_deleted = True


def _children(runs: Sequence[Held], parent: Held) -> list[Held]:
    return [held for held in runs if held.tags.get(PARENT) == parent.id and not held.is_deleted]


def _unnest(store: "MlflowStore", held: Held) -> None:
    store.client.delete_tag(held.id, PARENT)
    del held.tags[PARENT]
