"""Reading the project's code without running it."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from tokenize import open as open_source
from typing import NamedTuple

from .records import Plan


class Mention(NamedTuple):
    path: Path
    number: int
    line: str
    #: Whether it belongs to a pipeline that was off.
    is_untried: bool
    #: Whether it is a pipeline's, and puts something before the value.
    adds_prefix: bool


@cache
def file_of(module: str) -> Path | None:
    folders: list[str] | None = sys.path
    spec = None
    for name in module.split("."):
        spec = PathFinder.find_spec(name, folders) if folders else None
        if spec is None:
            return None
        folders = list(spec.submodule_search_locations or ())
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def imports_of(module: str) -> Iterator[str]:
    """Yield what *module* imports anywhere. Some of the names may be those of no module."""
    if (path := file_of(module)) is None:
        return
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(_parsed(path)[1]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= module.count(".") + 1:
            parent = resolve_name("." * node.level + (node.module or ""), package or module)
            yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))


def mentions(field: str, plan: Plan) -> list[Mention]:
    """Return the lines of the spider and the pipelines that name *field*, risky ones first."""
    name = re.escape(field)
    pattern = re.compile(
        rf"""["']{name}["']|(?<!response)(?<!request)\.{name}\b(?!\()|[(,]\s*{name}=|\{{{name}\}}"""
    )
    value = rf"""[\w.]+(?:\[["']|\.get\(["']|\.){name}\b"""
    prefix = re.compile(rf"""\+\s*{value}|(?:https?:|/|\}})(?:\{{|%s["']\s*%\s*){value}""")
    pipelines = [component for component in plan.components if component.kind == "pipeline"]
    tried = [*plan.spider_classes, *(pipeline.path for pipeline in pipelines if pipeline.is_on)]
    untried_files = _files_behind(pipeline.path for pipeline in pipelines if not pipeline.is_on)
    tried_files = {path for cls in tried if (path := file_of(cls.rpartition(".")[0]))}
    found = []
    for path in untried_files | tried_files:
        lines, tree = _parsed(path)
        tried_lines, spider_lines = (_lines_of(tree, one) for one in (tried, plan.spider_classes))
        for number, line in enumerate(lines, 1):
            if pattern.search(line) and not line.lstrip().startswith("#"):
                is_untried = path in untried_files and number not in tried_lines
                # What a spider makes of a link shows in its requests and items.
                adds_prefix = number not in spider_lines and bool(prefix.search(line))
                found.append(Mention(path, number, line.strip(), is_untried, adds_prefix))
    return sorted(
        found, key=lambda mention: (not mention.adds_prefix, not mention.is_untried, mention[:2])
    )


def _files_behind(classes: Iterable[str]) -> set[Path]:
    """Return their files, and the project's that those import, where bases and helpers are."""
    modules = {cls.rpartition(".")[0] for cls in classes if not cls.startswith("scrapy.")}
    for module in list(modules):
        package = module.partition(".")[0] + "."
        modules |= {name for name in imports_of(module) if name.startswith(package)}
    return {path for module in modules if (path := file_of(module))}


def _lines_of(tree: ast.AST, classes: list[str]) -> set[int]:
    class_names = {cls.rpartition(".")[2] for cls in classes}
    return {
        number
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef) and node.name in class_names
        for number in range(node.lineno, (node.end_lineno or 0) + 1)
    }


@cache
def _parsed(path: Path) -> tuple[list[str], ast.AST]:
    try:
        with open_source(path) as file:
            text = file.read()
        return text.split("\n"), ast.parse(text)
    except (OSError, SyntaxError, ValueError):  # A pipeline that is off need not even load.
        return [], ast.parse("")
