"""Gathers what the page shows on a click on a method: its settings, recipes and search, and how to run it again."""

from collections.abc import Sequence
from dataclasses import replace

from cil_bench.report import dotted_settings
from cil_bench.report.csv_tables import describe_tasks
from cil_bench.report.folder_rows import FolderRows, SettingAndMethod
from cil_bench.report.rerun_spec import method_entry, recipe_names, rerun, resolve_first_method
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.methods.method import Method
from cil_bench.spec.trial import Trial
from cil_bench.spec.values import Values
from cil_bench.store.records import Candidate, Row
from cil_leaderboard.inputs.details import Details, Recipe, Rerun, SearchTrial

_NO_SPEC = (
    "The output folder has no resolved-spec.yaml with this method, so no spec can be given. "
    "Running the study's spec into the folder again writes one, and trains nothing that is finished."
)
_TRAINED_OUTSIDE = "It was trained outside cil-bench, so only the program that trained it can repeat it."
# No recipe has a say in the settings whose names start like this.
_CHOSEN_BY_THE_STUDY = ("backbone.", "memory.", "train.precision")


def row_details(sources: Sequence[FolderRows]) -> dict[SettingAndMethod, Details]:
    """Returns the details of each method in each setting.

    If a method is in several folders, each gives a spec for its own seeds, and the first with a record gives the rest.
    """
    catalogue = Catalogue.installed()
    details: dict[SettingAndMethod, Details] = {}
    for source in sources:
        for name, rows in source.rows_of.items():
            own = _method_details(source, rows, source.candidates_of.get(name, []), catalogue)
            earlier = details.get(name)
            if earlier and earlier.settings:
                details[name] = replace(earlier, reruns=earlier.reruns + own.reruns)
            else:
                details[name] = own
    return details


def _method_details(source: FolderRows, rows: list[Row], candidates: list[Candidate], catalogue: Catalogue) -> Details:
    """Returns as many of one method's details as its folder and the installed recipes can give."""
    search = [_search_trial(candidate) for candidate in candidates]
    seeds = [row.seed for row in rows]
    trial = _first_stored_trial(source, rows)
    if trial is None:
        return Details(search=search)

    if trial.outside:
        return Details(_as_texts(_data_settings(rows[0], trial)), reruns=[Rerun(seeds, caution=_TRAINED_OUTSIDE)])

    settings = dotted_settings.of_trial(trial) | _data_settings(rows[0], trial)
    details = Details(_as_texts(settings), search=search)
    spec_and_entry = _spec_and_entry(source, rows[0])
    if spec_and_entry is None:
        return replace(details, reruns=[Rerun(seeds, caution=_NO_SPEC)])

    spec, entry = spec_and_entry
    chosen = next((candidate.params for candidate in candidates if candidate.chosen), {})
    details = replace(details, reruns=[rerun(rows, trial, spec, chosen, catalogue)])
    return _with_recipes(details, recipe_names(entry), trial, catalogue)


def _search_trial(candidate: Candidate) -> SearchTrial:
    return SearchTrial(
        number=candidate.trial,
        values=_as_texts(candidate.params),
        score=candidate.validation_score,
        status=candidate.status,
        tasks=candidate.tasks,
        is_chosen=candidate.chosen,
    )


def _first_stored_trial(source: FolderRows, rows: list[Row]) -> Trial | None:
    for row in rows:
        if record := source.folder.record(row.key):
            return record.trial
    return None


def _spec_and_entry(source: FolderRows, row: Row) -> tuple[Values, Values] | None:
    """Returns the first spec that has the row's setting and method, and that method's entry in it."""
    for spec_by_setting in source.specs:
        spec = spec_by_setting.get(row.setting)
        entry = method_entry(row.method, spec) if spec else None
        if spec and entry:
            return spec, entry
    return None


def _with_recipes(details: Details, names: list[str], trial: Trial, catalogue: Catalogue) -> Details:
    """Adds the named recipes and where the trial departs from them, if they are installed."""
    # A head that reads texts is refused any backbone but a CLIP.
    backbone = {"name": trial.backbone.name if trial.texts else "any", "pretrained": trial.backbone.pretrained}
    spec_of_recipes_alone = {
        "name": "recipe",
        "scenario": {"tasks": 1},
        "methods": [{"use": names, "backbone": backbone}],
    }
    method = resolve_first_method(spec_of_recipes_alone, catalogue)
    if method is None:
        return details
    recipes = [
        Recipe(name, recipe.summary, recipe.citation, recipe.stores or "")
        for name, recipe in zip(names, method.recipes, strict=True)
    ]
    return replace(details, recipes=recipes, recipe_settings=_departures(trial, method, catalogue))


def _departures(trial: Trial, recipes_alone: Method, catalogue: Catalogue) -> dict[str, str]:
    """Returns the recipes' value of each setting in which the trial departs from them. One they lack is empty."""
    recorded = dotted_settings.of_trial(trial)
    components = [recorded["head"], *recorded["parts"]]
    # A head or part that the recipes lack is compared with its own defaults.
    expected = dotted_settings.defaults(components, catalogue) | dotted_settings.of_method(recipes_alone)
    departures = {}
    for name in recorded | expected:
        if recorded.get(name) == expected.get(name) or name.startswith(_CHOSEN_BY_THE_STUDY):
            continue
        section = name.partition(".")[0]
        is_of_a_dropped_component = "." in name and section not in ("train", *components)
        if not is_of_a_dropped_component:
            departures[name] = dotted_settings.shown(expected[name]) if name in expected else ""
    return departures


def _data_settings(row: Row, trial: Trial) -> Values:
    """Returns the dotted settings that belong to the row's data and machine, and not to its method."""
    of_training = {} if trial.outside else {"backbone.weights": trial.backbone_title, "resources.cpus": trial.threads}
    return of_training | {
        "dataset.name": row.dataset or None,
        "dataset.image_size": trial.image_size,
        "dataset.resize": trial.framing.resize,
        "dataset.interpolation": trial.interpolation,
        "dataset.value_range": trial.value_range,
        "dataset.validation": trial.validation,
        "scenario.tasks": describe_tasks(trial),
    }


def _as_texts(values: Values) -> dict[str, str]:
    return {name: dotted_settings.shown(value) for name, value in values.items()}
