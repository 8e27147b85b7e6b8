"""Checking that a name of an earlier release still takes its arguments."""

import inspect

from scrapy.utils.misc import load_object


def assert_arguments(name, arguments):
    first, _, method = name.partition(".")
    found = load_object(f"scrapy_linknorm.{first.replace(':', '.')}")
    parameters = inspect.signature(getattr(found, method) if method else found).parameters
    promised = arguments.split()
    # A new argument that can only be named may stand anywhere.
    parameters = {
        name: parameter
        for name, parameter in parameters.items()
        if name in promised
        or parameter.kind is not parameter.KEYWORD_ONLY
        or parameter.default is parameter.empty
    }
    assert list(parameters)[: len(promised)] == promised
    added = list(parameters.values())[len(promised) :]
    assert all(parameter.default is not parameter.empty for parameter in added)
