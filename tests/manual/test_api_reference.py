"""The API reference is written out, so that it is of use in a checkout."""

from scripts import api_reference

from cil_bench.api import Part


def test_the_page_is_current():
    assert api_reference.PAGE.read_text(encoding="utf-8") == api_reference.page(), "Run scripts/manual"


def test_it_has_every_hook_and_the_arguments_of_functions():
    page = api_reference.page()
    assert [hook for hook in vars(Part) if not hook.startswith("_") and f"`Part.{hook}(" not in page] == []
    assert "`run(spec, out=None, *, overrides=None" in page and "\n- `again`: Whether those trials" in page
