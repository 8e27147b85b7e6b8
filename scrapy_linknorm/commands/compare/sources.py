"""Finding the lines of the project's code that name a field, without running that code."""

import re
import sys
from importlib.machinery import PathFinder
from linecache import getlines
from pathlib import Path
from typing import NamedTuple

from .records import Plan


class Mention(NamedTuple):
    """A line of the spider or of a pipeline."""

    path: Path
    number: int
    line: str
    #: Whether it is in the file of a pipeline that was off.
    is_untried: bool
    #: Whether it is a pipeline's, and puts something before the value.
    adds_prefix: bool


def mentions(field: str, plan: Plan) -> list[Mention]:
    """Return the lines of the spider and the pipelines that name *field*, risky ones first."""
    name = re.escape(field)
    pattern = re.compile(
        rf"""["']{name}["']|(?<!response)(?<!request)\.{name}\b(?!\()|[(,]\s*{name}=|\{{{name}\}}"""
    )
    value = rf"""[\w.]+(?:\[["']|\.get\(["']|\.){name}\b"""
    prefix = re.compile(rf"""\+\s*{value}|(?:https?:|/|\}})(?:\{{|%s["']\s*%\s*){value}""")
    pipelines = [c for c in plan.components if c.kind == "pipeline" and c.path[:7] != "scrapy."]
    of_pipelines = {_file_of(pipeline.path) for pipeline in pipelines}
    untried = {_file_of(pipeline.path) for pipeline in pipelines if not pipeline.is_on}
    found = []
    for path in filter(None, of_pipelines.union(map(_file_of, plan.spider_classes))):
        for number, line in enumerate(map(str.strip, getlines(str(path))), 1):
            if pattern.search(line) and not line.startswith("#"):
                # What a spider makes of a link shows in its requests and items.
                adds_prefix = path in of_pipelines and bool(prefix.search(line))
                found.append(Mention(path, number, line, path in untried, adds_prefix))
    return sorted(found, key=lambda one: (not one.adds_prefix, not one.is_untried, one[:2]))


def _file_of(cls: str) -> Path | None:
    """Importing its module could open a database."""
    folders, spec = sys.path, None
    for name in cls.split(".")[:-1]:
        spec = PathFinder.find_spec(name, folders)
        folders = list(spec.submodule_search_locations or ()) if spec else []
    return Path(spec.origin) if spec and spec.origin else None
