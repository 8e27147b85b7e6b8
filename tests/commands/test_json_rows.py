"""A JSON document is read piece by piece, wherever its chunks end."""

import io
import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrapy_linknorm.commands.formats.base import Options
from scrapy_linknorm.commands.formats.json_rows import Json

LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text('a"\\é]\n', max_size=20)
VALUES = st.recursive(
    LEAVES, lambda one: st.lists(one) | st.dictionaries(st.text("ab"), one), max_leaves=8
)


def copied(text, size):
    chunks = (text[at : at + size] for at in range(0, len(text), size))
    source, output = SimpleNamespace(chunks=lambda: chunks, newline="\n"), io.StringIO()
    stream, rows = Json(source, output, Options(bool, None, False, True)), []
    for row in stream.rows():
        rows.append(row.text)
        stream.write(row, row.value)
    return output.getvalue(), rows


@given(st.lists(VALUES), st.sampled_from([None, 1]), st.integers(1, 30))
def test_array_comes_out_as_it_went_in(values, indent, size):
    text = f" {json.dumps(values, indent=indent)}\n"
    output, rows = copied(text, size)
    assert output == text and repr(list(map(json.loads, rows))) == repr(values)


@pytest.mark.parametrize("text", ["[1,]", "[1 2]", "[1", "[", "[,1]", '["a]', "[1]]", "{", "[tru]"])
@pytest.mark.parametrize("size", [1, 100])
def test_what_is_no_json_is_refused(text, size):
    with pytest.raises(ValueError, match="not valid JSON"):
        copied(text, size)
