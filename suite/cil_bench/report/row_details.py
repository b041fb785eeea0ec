"""How each row of the leaderboard was made: its settings, its recipes, its search, and how to run it again."""

from collections.abc import Sequence
from dataclasses import replace

from cil_bench.report import dotted_settings
from cil_bench.report.folder_rows import Name, Source
from cil_bench.report.rerun_spec import entry_of, recipe_names, rerun, resolved
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.spec.values import Values
from cil_bench.store.records import Candidate, Row
from cil_leaderboard import describe_split
from cil_leaderboard.inputs.details import Details, Recipe, Rerun, SearchTrial

_NO_SPEC = (
    "The output folder has no resolved-spec.yaml with this method, so no spec can be given. "
    "Running the study's spec into the folder again writes one, and trains nothing that is finished."
)
# No recipe has a say in these.
_OF_THE_STUDY = ("backbone.", "memory.", "train.precision")


def row_details(sources: Sequence[Source]) -> dict[Name, Details]:
    """Of a method that is in several folders, each gives a spec for its own seeds, and the first gives the rest."""
    catalogue = Catalogue.installed()
    found = dict[Name, Details]()
    for source in sources:
        for name, rows in source.rows_of.items():
            own = _details(source, rows, source.candidates_of.get(name, []), catalogue)
            first = found.get(name)
            found[name] = replace(first, reruns=first.reruns + own.reruns) if first and first.settings else own
    return found


def _details(source: Source, rows: list[Row], candidates: list[Candidate], catalogue: Catalogue) -> Details:
    search = [
        SearchTrial(c.trial, _shown(c.params), c.validation_score, c.status, c.tasks, c.chosen) for c in candidates
    ]
    row, record = rows[0], next(filter(None, (source.folder.record(row.key) for row in rows)), None)
    if record is None:
        return Details(search=search)
    trial = record.trial
    recorded = dotted_settings.of_trial(record.trial)
    details = Details(_shown(recorded | _of_data(row, trial)), search=search)
    specs = (spec for of_file in source.specs if (spec := of_file.get(row.setting)) and entry_of(row.method, spec))
    if (spec := next(specs, None)) is None:
        return replace(details, reruns=[Rerun([row.seed for row in rows], caution=_NO_SPEC)])
    chosen = next((candidate.params for candidate in candidates if candidate.chosen), {})
    details = replace(details, reruns=[rerun(rows, trial, spec, chosen, catalogue)])
    return _with_recipes(details, recipe_names(entry_of(row.method, spec) or {}), trial, recorded, catalogue)


def _with_recipes(details: Details, names: list[str], trial: Trial, recorded: Values, catalogue: Catalogue) -> Details:
    bare = {"name": "recipe", "scenario": {"tasks": 1}, "methods": [{"use": names}]}
    backbone = {"name": "any", "pretrained": trial.backbone.pretrained}
    if (method := resolved(bare | {"backbone": backbone}, catalogue)) is None:
        return details
    recipes = [
        Recipe(name, recipe.summary, recipe.citation, recipe.stores or "")
        for name, recipe in zip(names, method.recipes, strict=True)
    ]
    # A head or part that the recipes lack is compared with its own defaults.
    alone = dotted_settings.defaults([recorded["head"], *recorded["parts"]], catalogue) | dotted_settings.of_method(
        method
    )
    differing = {
        key: dotted_settings.shown(alone[key]) if key in alone else ""
        for key in recorded | alone
        if recorded.get(key) != alone.get(key) and not key.startswith(_OF_THE_STUDY) and not _is_dropped(key, recorded)
    }
    return replace(details, recipes=recipes, recipe_settings=differing)


def _is_dropped(key: str, recorded: Values) -> bool:
    """Whether it is an option of a head or part that the row does not have."""
    return "." in key and key.partition(".")[0] not in ("train", recorded["head"], *recorded["parts"])


def _of_data(row: Row, trial: Trial) -> Values:
    return {
        "backbone.weights": trial.backbone_title,
        "dataset.name": row.dataset or None,
        "dataset.image_size": trial.image_size,
        "dataset.resize": trial.framing.resize,
        "dataset.interpolation": trial.interpolation,
        "dataset.value_range": trial.value_range,
        "dataset.validation": trial.validation,
        "scenario.tasks": describe_split([len(task) for task in trial.tasks]),
        "resources.cpus": trial.threads,
    }


def _shown(values: Values) -> dict[str, str]:
    return {key: dotted_settings.shown(value) for key, value in values.items()}
