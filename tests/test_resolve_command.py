import json
import os
import subprocess
import sys
from argparse import ArgumentParser

import pytest
from scrapy.settings import Settings

from scrapy_linknorm.commands import Command

from .support.commands import EXAMPLE, scrapy
from .support.crawling import EX

CSV = f"base_url,url,name\n{EX}/a/,é,one\n{EX}/b/,tel:1,two\n"
REPAIRED_CSV = f"base_url,url,name\n{EX}/a/,{EX}/a/%C3%A9,one\n{EX}/b/,,two\n"


@pytest.fixture
def resolve(tmp_path, capfd):
    """Run the command in this process, and return its status, output and messages."""

    def run(name, content, *options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        command, parser = Command(), ArgumentParser()
        command.settings = Settings()
        command.add_options(parser)
        opts, args = parser.parse_known_args(["resolve", str(tmp_path / name), *map(str, options)])
        command.process_options(args, opts)
        command.run(args, opts)
        return command.exitcode, *capfd.readouterr()

    return run


def test_json_lines(resolve):
    row = f'{{"page_url": "{EX}/a/", "links": ["b", "#c"], "in": {{"url": "d"}}, "price": 1.10}}\n'
    expected = row.replace('"b", "#c"', f'"{EX}/a/b"').replace('"d"', f'"{EX}/a/d"')
    assert resolve("in.jsonl", row)[:2] == (0, expected)


def test_json_with_keys_and_without_duplicates(resolve):
    rows = [{"url": href} for href in ("a?y=1&x=2", "/a?x=2&y=1#z", "tel:1", "tel:2")]
    status, output, _ = resolve(
        "in.json", json.dumps(rows, indent=2), "--base", EX, "--keys", "--unique"
    )
    kept = {"url": f"{EX}/a?y=1&x=2", "url_key": f"{EX}/a?x=2&y=1"}
    assert (status, json.loads(output)) == (0, [kept, *[{"url": None, "url_key": None}] * 2])


def test_plain_hrefs(resolve):
    status, output, messages = resolve("in.txt", "a\r\n\r\ntel:1\r\n../b", "--base", f"{EX}/x/")
    assert (status, output) == (0, f"{EX}/x/a\n{EX}/b\n")
    assert "2 links resolved, 1 dropped (tel: 1)" in messages


@pytest.mark.parametrize(
    "saved",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.encode("utf-16-be"),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        "\n" + CSV.replace("\n", "\n\n,,\n"),
        CSV.rstrip(),
    ],
)
@pytest.mark.parametrize("name", ["in.csv", "in"])
def test_csv_as_people_save_it(resolve, name, saved):
    assert resolve(name, saved)[:2] == (0, REPAIRED_CSV)


@pytest.mark.parametrize(
    ("old", "new"), [(",", ";"), (",", "\t"), ("base_url,url", "Base URL,URL")]
)
def test_csv_keeps_its_delimiter_and_header(resolve, old, new):
    assert resolve("in.csv", CSV.replace(old, new))[:2] == (0, REPAIRED_CSV.replace(old, new))


def test_csv_with_a_space_after_each_comma(resolve):
    _, output, _ = resolve("in.csv", 'name, url\n"a, b", "c,d"\n', "--base", EX)
    assert output == f'name,url\n"a, b","{EX}/c,d"\n'


def test_array_in_a_file_named_as_json_lines(resolve):
    _, output, _ = resolve("in.jsonl", '[\n{"url": "a"}\n]', "--base", EX)
    assert json.loads(output) == [{"url": f"{EX}/a"}]


def test_named_fields_and_lists_in_cells(resolve):
    options = ["--base-field", "From", "--fields", "photos", "--list-separator", "|"]
    _, output, _ = resolve("in.csv", f"From,photos,url\n{EX},a|tel:1|b,c\n", *options)
    assert output.splitlines()[1] == f"{EX},{EX}/a|{EX}/b,c"


@pytest.mark.parametrize(
    ("name", "good", "bad", "cause"),
    [
        ("in.jsonl", f'{{"url": "{EX}/"}}', '{"url": ', "not valid JSON"),
        ("in.jsonl", f'{{"url": "{EX}/"}}', '{"url": "a"}', "no base URL"),
        ("in.jsonl", f'{{"url": "{EX}/"}}', '{"url": "a", "base_url": "b"}', "not an absolute URL"),
        ("in.csv", f"{EX}/", "a,b", "2 cells under a header of 1"),
        ("in.csv", f"{EX}/", '"a', "not valid CSV"),
    ],
)
def test_bad_row_is_reported_and_kept(resolve, name, good, bad, cause):
    content = f"{'url' if name == 'in.csv' else good}\n{good}\n{bad}\n{good}\n"
    status, output, messages = resolve(name, content)
    assert (status, output) == (1, content)
    assert "line 3: " in messages and cause in messages


def test_other_encoding_is_named(resolve, tmp_path):
    status, _, messages = resolve("in.csv", CSV.encode("cp1252"), "-o", tmp_path / "out")
    assert status == 1 and "--encoding" in messages
    assert "é".encode("cp1252") in (tmp_path / "out").read_bytes()
    assert resolve("in.csv", CSV.encode("cp1252"), "--encoding", "cp1252")[1] == REPAIRED_CSV


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("in.json", b'[{"url": "a"}, ', "not valid JSON"),
        ("in.jsonl", b'{"name": "a"}\n', "--fields"),
        ("in.csv", b"a,b\n1,2\n", "--fields"),
        ("in.csv", b"PK\x03\x04", "spreadsheet"),
        ("in.csv", (CSV * 500).encode("utf-16")[:-1], "not valid utf-16"),
    ],
    ids=range(5),
)
def test_failure_leaves_the_input_whole(resolve, tmp_path, name, content, cause):
    status, _, messages = resolve(name, content, "-o", tmp_path / name)
    assert status == 2 and cause in messages
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_in_place(resolve, tmp_path):
    assert resolve("in.csv", CSV, "-o", tmp_path / "in.csv")[0] == 0
    assert (tmp_path / "in.csv").read_text() == REPAIRED_CSV


def test_standard_input_with_the_flags_of_a_project():
    options = ["--base", "http://127.0.0.1/", "--spider", "shop_tuned", "--unique"]
    done = scrapy("linknorm", "resolve", "-", *options, cwd=EXAMPLE, stdin=b"a/\na?ref=1\n")
    assert (done.returncode, done.stdout) == (0, "http://127.0.0.1/a/\n")


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_progress_on_a_terminal(resolve, monkeypatch):
    reader, writer = os.openpty()
    with os.fdopen(reader, "rb", buffering=0) as screen, os.fdopen(writer, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        resolve("in.txt", f"{EX}\n" * 1000)
        monkeypatch.undo()
        assert b"1,000 rows so far" in screen.read(1000)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
@pytest.mark.slow
def test_memory_is_flat_over_a_million_rows(tmp_path):
    program = (
        "import atexit, scrapy.cmdline;"
        "atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1]));"
        "scrapy.cmdline.execute()"
    )

    def peak_kilobytes(rows):
        with (tmp_path / "in.jsonl").open("w") as file:
            file.writelines(f'{{"base": "{EX}/{n // 50}/", "url": "{n}"}}\n' for n in range(rows))
        options = ["linknorm", "resolve", "in.jsonl", "--unique", "-o", "out"]
        report = subprocess.check_output([sys.executable, "-c", program, *options], cwd=tmp_path)
        with (tmp_path / "out").open() as output:
            assert sum(f'"url": "{EX}/' in line for line in output) == rows
        return int(report.split()[0])

    assert peak_kilobytes(1_000_000) < peak_kilobytes(20_000) + 10_000
