"""Gathers what the table for a paper shows besides results: the methods' names in papers, and quoted figures."""

from collections.abc import Sequence

from cil_bench.plan.settings import Plan
from cil_bench.report.references import References
from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.records import Manifest, PaperName
from cil_leaderboard.inputs.details import Name, PaperFacts, Quoted


def paper_names(plan: Plan) -> dict[str, PaperName]:
    """Returns the name of each of the plan's methods, by its label. The manifest keeps them, as plug-ins have some."""
    references = References(plan.catalogue)
    names = {}
    for setting in plan.settings:
        for index, entry in enumerate(setting.resolver.spec.methods):
            label = setting.methods[index].label
            if label not in names:
                recipes = setting.resolver.recipe_names(index)
                # A label that only repeats the recipes' names says nothing against their titles.
                text = _title(recipes, plan.catalogue) if label == "+".join(recipes) else label
                citations = references.keys_of_recipes(recipes)
                names[label] = PaperName(text=text, latex=entry.latex or "", citations=citations)
    return names


def paper_facts(manifests: Sequence[Manifest]) -> PaperFacts:
    """Returns the facts of these folders. Where they differ, the first folder's hold."""
    names: dict[str, Name] = {}
    quoted: dict[tuple[str, str, str], Quoted] = {}
    for manifest in manifests:
        for label, stored in (manifest.paper_names or _names_of_installed_recipes(manifest)).items():
            names.setdefault(label, Name(stored.text, stored.latex, stored.citations))
        for setting, figures in manifest.quoted.items():
            for figure in figures:
                name = Name(figure.label, figure.latex or "", [figure.cite] if figure.cite else [])
                shown = Quoted(setting, name, figure.metric, figure.value, figure.source)
                quoted.setdefault((setting, figure.label, figure.metric), shown)
    return PaperFacts(names, list(quoted.values()))


def _names_of_installed_recipes(manifest: Manifest) -> dict[str, PaperName]:
    """Returns the names for a manifest that has none, as far as its labels are those of installed recipes."""
    catalogue = Catalogue.installed()
    references = References(catalogue)
    names = {}
    for label in {row.method for row in manifest.rows}:
        recipes = [manifest.renamed_recipes.get(name, name) for name in label.split("+")]
        if all(recipe in catalogue.recipes for recipe in recipes):
            names[label] = PaperName(text=_title(recipes, catalogue), citations=references.keys_of_recipes(recipes))
    return names


def _title(recipes: Sequence[str], catalogue: Catalogue) -> str:
    return " + ".join(catalogue.recipe(name).title or name for name in recipes)
