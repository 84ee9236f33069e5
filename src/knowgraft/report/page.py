"""The page's frame. A kind of result adds its own sections with a template and a row in `SECTIONS`."""

from collections.abc import Callable
from typing import Any

import jinja2

from knowgraft import __version__
from knowgraft.output import StrPath, atomic_output
from knowgraft.report import hierarchy, transfer
from knowgraft.result import Result

# command: (template, what the template needs beyond the result)
SECTIONS: dict[str, tuple[str, Callable[[Any], dict[str, Any]]]] = {
    "probe hierarchy": ("hierarchy.html", hierarchy.context),
    "teach hierarchy": ("hierarchy.html", hierarchy.context),
    "probe reasoning": ("reasoning.html", lambda _: {}),
    "teach reasoning": ("reasoning.html", lambda _: {}),
    "probe facts": ("facts.html", lambda _: {}),
    "generate templates": ("listing.html", lambda _: {}),
    "transfer": ("transfer.html", transfer.context),
    "flag": ("listing.html", lambda _: {}),
    "predict": ("listing.html", lambda _: {}),
    "classify": ("listing.html", lambda _: {}),
    "match": ("listing.html", lambda _: {}),
    "place": ("review.html", lambda _: {}),
    "audit": ("review.html", lambda _: {}),
    "build": ("listing.html", lambda _: {}),
    "hypernyms": ("listing.html", lambda _: {}),
}


def write_report(result: Result, path: StrPath, *, overwrite: bool = False) -> None:
    """Write a result as one web page that opens offline.

    Args:
        result: What any command's function gave.
        path: The file to write.
        overwrite: Whether `path` may replace a file that exists.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("knowgraft.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    template, context = SECTIONS.get(result.command, ("page.html", lambda _: {}))
    page = environment.get_template(template).render(result=result, version=__version__, **context(result))
    with atomic_output(path, overwrite) as staged:
        staged.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")
