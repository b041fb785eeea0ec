"""Fills the Jinja templates of page/ and paper/."""

import base64
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from cil_leaderboard.tables.escaping import latex, markdown


def render(package: str, file_name: str, /, **variables: object) -> str:
    """Returns the text of a file, made from the template `templates/<file_name>.jinja` in `package`."""
    return _environment(package).get_template(f"{file_name}.jinja").render(variables)


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=select_autoescape(["html.jinja"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    # A browser cannot parse NaN as JSON, so one that slips through must fail here.
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["latex"] = latex
    environment.filters["markdown"] = markdown
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment
