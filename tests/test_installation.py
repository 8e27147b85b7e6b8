"""The package as users get it: installed away from the checkout."""

import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from .support import cases
from .support.commands import EXAMPLE, scrapy
from .support.server import links


def run(*command, cwd=None):
    return subprocess.check_output(list(map(str, command)), cwd=cwd, text=True).strip()


@pytest.fixture(params=["wheel", "git"])
def python(request, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(cases.ROOT / "scrapy_linknorm", source / "scrapy_linknorm")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(cases.ROOT / name, source)
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-build-isolation"]
    if request.param == "git":
        cases.require(shutil.which("git"), "git")
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-nm", "All"]):
            run("git", *identity, *arguments, cwd=source)
        requirement = f"git+{source.as_uri()}"
    else:
        run(*pip, "wheel", *offline, "-w", tmp_path, source)
        (requirement,) = tmp_path.glob("*.whl")

    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    packages = Path(run(python, "-c", "import site; print(site.getsitepackages()[0])"))
    run(*pip, "install", *offline, "--target", packages, requirement)
    shutil.rmtree(source)
    # Only the dependencies are borrowed, so that the test needs no package index.
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    code = "import scrapy_linknorm; print(scrapy_linknorm.__path__[0])"
    assert run(python, "-c", code, cwd=tmp_path) == str(packages / "scrapy_linknorm")
    assert (packages / "scrapy_linknorm/py.typed").exists()
    return python


@pytest.mark.slow
def test_crawl_shell_parse_and_explain(python, tmp_path, server):
    project = shutil.copytree(EXAMPLE, tmp_path / "project")
    server.serve(lambda url: links("mailto:a@example.com", "a\\b"))

    def output(*arguments):
        done = scrapy(*arguments, "-s", "SHOP_PORT=0", cwd=project, python=python)
        assert done.returncode == 0 and "ERROR" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    assert "The shop served 49 pages" in output("crawl", "shop")
    code = "[request.url for request in response.follow_all(css='a')]"
    assert f"['{server.url}/a/b']" in output("shell", server.url, "-c", code)
    parsed = output("parse", server.url, "--spider", "shop", "--nocolour")
    assert f"<GET {server.url}/a/b>" in parsed
    assert "mailto" in output("linknorm", "explain", "mailto:a")
