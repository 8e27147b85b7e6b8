import bz2
import gzip
import json
import lzma
import os
import re
import shlex
import subprocess
import sys
from argparse import ArgumentParser
from io import BytesIO
from pathlib import Path

import pytest
from lxml import etree
from scrapy import exporters
from scrapy.settings import Settings

from scrapy_linknorm.commands import Command

from ..support.commands import EXAMPLE, scrapy
from ..support.crawling import EX, Start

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


def test_json_without_duplicates(resolve):
    rows = [{"url": href} for href in ("a?y=1&x=2", "/a?x=2&y=1#z", "tel:1", "tel:2")]
    status, output, _ = resolve("in.json", json.dumps(rows, indent=2), "--base", EX, "--unique")
    kept = {"url": f"{EX}/a?y=1&x=2"}
    assert (status, json.loads(output)) == (0, [kept, *[{"url": None}] * 2])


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
        f"\ufeff{CSV}".encode("utf-16-be"),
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
    assert "no text encoding 'hex'" in resolve("in.csv", CSV.encode(), "--encoding", "hex")[2]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("in.json", b'[{"url": "a"}, ', "not valid JSON"),
        ("in.jsonl", b'{"name": "a"}\n', "--fields"),
        ("in.csv", b"a,b\n1,2\n", "--fields"),
        ("in.csv", b"PK\x03\x04", "spreadsheet"),
        ("in.csv", CSV.encode("utf-16-be"), "--encoding"),
        ("in.csv", gzip.compress(CSV.encode()), "extension .gz"),
        ("in.csv", (CSV * 500).encode("utf-16")[:-1], "not valid utf-16"),
    ],
    ids=range(7),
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


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
@pytest.mark.slow
def test_memory_is_flat_over_many_rows(tmp_path):
    program = (
        "import atexit, scrapy.cmdline;"
        "atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1]));"
        "scrapy.cmdline.execute()"
    )

    def peak_kilobytes(rows):
        with (tmp_path / "in.jsonl").open("w") as file:
            file.writelines(f'{{"base": "{EX}/{n // 50}/", "url": "p{n}"}}\n' for n in range(rows))
        options = ["linknorm", "resolve", "in.jsonl", "--unique", "-o", "out"]
        report = subprocess.check_output([sys.executable, "-c", program, *options], cwd=tmp_path)
        with (tmp_path / "out").open() as output:
            assert sum(f'"url": "{EX}/' in line for line in output) == rows
        return int(report.split()[0])

    # Even a set of their digests would take twice the margin.
    assert peak_kilobytes(250_000) < peak_kilobytes(20_000) + 10_000


def items(start):
    return [
        {
            "page_url": f"{EX}/d/{n}",
            "url": f"{start}p{n}?a=1&b=2",
            "image_urls": [f"{start}a.jpg", f"{start}b.jpg"],
            "author_url": "N/A",
            "shop_url": "https://EXAMPLE.com/München",
            "name": 'Größe <1>, "2"\n\x0b3',
            "price": 1.5,
            "tags": [],
        }
        for n in range(3)
    ]


def exported(exporter, rows, **options):
    file = BytesIO()
    writer = exporter(file, **options)
    writer.start_exporting()
    for row in rows:
        writer.export_item(row)
    writer.finish_exporting()
    return file.getvalue()


@pytest.mark.parametrize("packing", [None, gzip, bz2, lzma], ids=["plain", "gz", "bz2", "xz"])
@pytest.mark.parametrize("options", [{}, {"indent": 0, "encoding": "utf-8"}, {"indent": 2}])
@pytest.mark.parametrize("kind", ["Json", "JsonLines", "Csv", "Xml"])
def test_feed_comes_back_with_only_its_links_changed(resolve, tmp_path, kind, options, packing):
    exporter = getattr(exporters, f"{kind}ItemExporter")
    feed = exported(exporter, items(""), **options)
    name = "feed" + {None: "", gzip: ".gz", bz2: ".bz2", lzma: ".xz"}[packing]
    status, _, messages = resolve(
        name, packing.compress(feed) if packing else feed, "-o", tmp_path / name
    )
    repaired = (tmp_path / name).read_bytes()
    assert status == 0 and "Base: 'page_url' for 9 link(s)" in messages
    assert (packing.decompress(repaired) if packing else repaired) == exported(
        exporter, items(f"{EX}/d/"), **options
    )


def test_xml_with_junk_nesting_and_another_encoding(resolve):
    rows = [{"links": ["tel:1", "é"], "url": "#", "in": {"page_url": f"{EX}/x/", "url": "a"}}] * 2
    feed = exported(exporters.XmlItemExporter, rows, encoding="cp1252")
    assert resolve("in.xml", feed, "--base", EX, "--unique")[1] == (
        f'<?xml version="1.0" encoding="utf-8"?>\n<items><item><links><value>{EX}/%C3%A9</value>'
        f"</links><url></url><in><page_url>{EX}/x/</page_url><url>{EX}/x/a</url></in>"
        "</item></items>"
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.html", b'<!DOCTYPE html>\n<a href="a">a</a>', "an HTML page"),
        ("a", b'<div><a href="a">a</a></div>', "attributes"),
        ("a.xml", b"<urlset><url><loc>a</loc></url></urlset>", "a sitemap"),
        ("a.xml", b"<items><item><url>a</url></item><item>", "breaks off"),
        ("a.xml", b"<items><item><url>a</url></item></items><items></items>", "appended"),
        ("a.pickle", exported(exporters.PickleItemExporter, items("")), "is no text"),
        ("a.marshal", exported(exporters.MarshalItemExporter, items("")), "is no text"),
        ("a.txt", exported(exporters.PprintItemExporter, items("")), "none of JSON"),
        ("a.txt", b"Dear reader:\nthese are no links at all.\n", "none of JSON"),
        ("a", b"Ann,/a\nBob,/b\n", "none of JSON"),
        ("a.csv.gz", gzip.compress(CSV.encode() * 99)[:-20], "cannot be unpacked"),
        ("a.csv.bz2", CSV.encode(), "a.csv.bz2 cannot be unpacked"),
        ("a.csv", b"url,a;link\n/x,b;/y\n", "--delimiter"),
        ("a.csv", b"name,url\na,/x\nimage_url,title\ny,b\n", "header of another export"),
        ("a.csv", f"source,page,url\n{EX}/a/,{EX}/b/,x\n".encode(), "--base-field"),
    ],
    ids=range(15),
)
def test_refusal_comes_before_any_output(resolve, name, content, cause):
    status, output, messages = resolve(name, content, "--base", EX)
    assert (status, output) == (2, "") and cause in messages


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "Name, first, last\tURL\nAnn\t@/a\n"),
        ("a.csv", "Name;URL;Price, net, EUR\nAnn;@/a;1,50\n"),
        ("a.csv", "name,url\nAnn,@/a\nname,url\nBob,@/b\nurl,name\n@/c,Cy\n"),
        ("a.csv", "Report,all links\nname,url\nAnn,@/a\n"),
        ("a.csv", "Our links\nMade today\nName;Image URL\nAnn;@/a\n"),
        ("a.csv", "name,url\nAnn,Read more link\nLinks,@/a\n"),
        ("a.csv", '"name","imageUrl"\n"Ann","@/a"\n'),
        ("a.csv", 'name,url\nAnn,"@/1,@/2"\nBob,"@/w_1,h_2/a"\n'),
        ("a.json", f'{{"items": [{{"page_url": "{EX}/", "url": "@/a", "n": 1e2}}]}}\n'),
        ("a.txt", "@/a\nN/A\nftp://example.com/ü\n@/b\n"),
    ],
)
def test_only_links_change(resolve, name, content):
    base = "https://other.example/" if "page_url" in content else EX
    done = resolve(name, content.replace("@", ""), "--base", base)
    assert done[:2] == (0, content.replace("@", EX))


def test_unique_keeps_records_that_differ_elsewhere(resolve):
    rows = [(1, "/ann", "x"), (2, "/ann", "x"), (1, "/ann#top", "x"), (1, "/ann", "y")]
    content = "page_url,author_url,text\n" + "".join(f"{EX}/{n},{a},{t}\n" for n, a, t in rows)
    lines = resolve("in.csv", content, "--unique")[1].splitlines()
    assert lines[1:] == [f"{EX}/{n},{EX}/ann,{text}" for n, text in ["1x", "2x", "1y"]]


def test_list_in_a_singular_field_and_as_a_first_row(resolve):
    _, output, _ = resolve("in.csv", 'url\n"a,b"\n', "--base", EX, "--list-separator", ",")
    assert output == f'url\n"{EX}/a,{EX}/b"\n'
    done = resolve("in.jsonl", '["a"]\n{"url": "b"}\n', "--base", EX)
    assert done[:2] == (1, f'["a"]\n{{"url": "{EX}/b"}}\n')


def test_many_stray_quotes(resolve):
    content = "name,url\n" + 'x",/a,"y\n' * 3001 + "Ann,/b\n"
    status, output, _ = resolve("in.csv", content, "--base", EX)
    assert (status, output) == (1, content.replace("/b", f"{EX}/b"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipe_is_written_to_and_stays_a_pipe(resolve, crawl, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert resolve("in.csv", CSV, "-o", pipe)[0] == 0
        assert reader.read() == REPAIRED_CSV
        crawl(Start, {}, {"LINKNORM_ADVICE": pipe})
        assert json.load(reader)["format"] == 1
    assert pipe.is_fifo()


@pytest.mark.skipif(sys.platform != "linux", reason="finds the open files in /proc")
def test_in_place_where_an_open_file_cannot_be_replaced(resolve, tmp_path, monkeypatch):
    replace = Path.replace

    def as_on_windows(draft, target):
        if {draft, target} & {link.resolve() for link in Path("/proc/self/fd").iterdir()}:
            raise PermissionError("the file is in use")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert resolve("in.csv.gz", gzip.compress(CSV.encode()), "-o", tmp_path / "in.csv.gz")[0] == 0
    assert gzip.decompress((tmp_path / "in.csv.gz").read_bytes()).decode() == REPAIRED_CSV


def test_console_that_is_not_utf_8(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    fresh = {"cwd": tmp_path, "python": sys.executable}
    done = scrapy("linknorm", "explain", "/漢", "--base", EX, **fresh)
    assert done.returncode == 0 and f"{EX}/%E6%BC%A2" in done.stdout
    row = f'{{"name": "漢", "url": "{EX}/"}}\n'
    assert scrapy("linknorm", "resolve", "-", stdin=row.encode(), **fresh).stdout == row


def test_lxml_cannot_read_all_the_xml_that_scrapy_exports():
    """Which is why formats/xml_rows.py does without it."""
    for row in ({"name": "a\x0bb"}, {"Image URL": "a"}, {"1st": "a"}, {"og:url": "a"}):
        with pytest.raises(etree.XMLSyntaxError):
            etree.fromstring(exported(exporters.XmlItemExporter, [row]))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
@pytest.mark.parametrize("text", [f"上一,url\nЯ,{EX}/\n", f'{{"url": "{EX}/"}}'])
def test_wide_encodings_with_any_first_character(resolve, encoding, text):
    assert resolve("in", text.encode(encoding))[1].strip() == text.strip()


@pytest.mark.parametrize(
    ("name", "output", "is_written"),
    [
        *(("in.csv", name, False) for name in ("o.jsonl", "o.JSON.gz", "o.tsv", "o.xlsx", "o.zip")),
        *(("in.csv", name, True) for name in ("o.csv", "o.CSV.gz", "o.txt", "o")),
        ("in.jl", "o.json", False),
        ("in.jl", "o.jsonl", True),
        ("in.txt", "o.csv", False),
    ],
)
def test_output_is_never_named_as_another_format(resolve, tmp_path, name, output, is_written):
    content = {"in.csv": CSV, "in.jl": f'{{"url": "{EX}/"}}\n', "in.txt": f"{EX}/\n"}[name]
    status, _, messages = resolve(name, content, "-o", tmp_path / output)
    assert (status, (tmp_path / output).exists()) == ((0, True) if is_written else (2, False))
    assert is_written or "give -o a name that ends in" in messages


@pytest.mark.parametrize("separator", ["|", ";", " ", ", "])
@pytest.mark.parametrize(
    ("name", "form"), [("in.csv", "name\turl\na\t{}\n"), ("in.jsonl", '{{"url": "{}"}}\n')]
)
def test_message_names_the_option_that_repairs_a_list(resolve, name, form, separator):
    content = form.format(f"@i/1.jpg{separator}@i/2.jpg")
    _, output, messages = resolve(name, content.replace("@", ""), "--base", EX)
    if option := re.search(r"--list-separator .*(?=\.\n)", messages):
        assert output == content.replace("@", "")
        output = resolve(name, output, "--base", EX, *shlex.split(option[0]))[1]
    assert output.replace(", ", ",") == content.replace("@", f"{EX}/").replace(", ", ",")


@pytest.mark.parametrize(
    ("value", "remedy"),
    [
        ("a.jpg 1x,/b.jpg 2x", "without their sizes"),
        ("/p/{{ id }}", "fill in"),
        ("www.example.com/a", "its scheme"),
        ("{i/1.jpg,i/2.jpg}", "remove its brackets"),
        ("['a.jpg', 'b.jpg']", "remove its brackets"),
        ("my file.pdf", "put ./ before it"),
    ],
)
def test_what_is_left_gets_one_message_with_a_remedy(resolve, value, remedy):
    content = "name\turls\n" + f"a\t{value}\n" * 3
    _, output, messages = resolve("in.csv", content, "--base", EX)
    assert output == content and messages.count(remedy) == 1
    assert f"line 2: {value!r} in 'urls' stays as it is, like 2 more" in messages


def test_separator_splits_no_single_link_and_no_entry_of_a_list(resolve):
    content = json.dumps({"urls": [f"{EX}/a.jpg b.jpg"], "url": "@/f/Annual Report.pdf"}) + "\n"
    done = resolve("in.jsonl", content.replace("@", ""), "--base", EX, "--list-separator", " ")
    assert done[1] == content.replace("@", EX).replace("l R", "l%20R")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"titles": ["A", "B"], "urls": ["#", "@/b"], "tel_link": "tel:1"}\n'),
        ("a.csv", 'titles,urls,tel_link\n"A,B","#,@/b",tel:1\n'),
    ],
)
def test_parallel_lists_and_contact_fields_are_treated_as_in_a_crawl(tmp_path, name, text):
    (tmp_path / name).write_text(text.replace("@", ""))
    done = scrapy("linknorm", "resolve", name, "--base", EX, cwd=tmp_path)
    assert done.stdout == text.replace("@", EX).replace('"#"', "null").replace("#", "")
