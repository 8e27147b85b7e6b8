"""Checking that a name of an earlier release still takes its arguments."""

import inspect

from scrapy.utils.misc import load_object


def assert_arguments(name, arguments):
    first, _, method = name.partition(".")
    found = load_object(f"scrapy_linknorm.{first.replace(':', '.')}")
    parameters = inspect.signature(getattr(found, method) if method else found).parameters
    promised = arguments.split()
    assert list(parameters)[: len(promised)] == promised
    added = list(parameters.values())[len(promised) :]
    assert all(parameter.default is not parameter.empty for parameter in added)
