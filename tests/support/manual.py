"""A reader of the manual, who does what each code block of a page says in the example project."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from .cases import ROOT
from .commands import EXAMPLE
from .ports import free_port
from .warm_python import warm_python

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"# ([\w/]+\.(?:py|cfg))\n")


def blocks_of(page, section=None):
    """Return the language and the text of each block. The section "" is before the first one."""
    text = (ROOT / "docs" / page).read_text()
    if section is not None:
        first, *others = text.split("\n## ")
        (text,) = [one for one in others if one.startswith(section)] if section else [first]
    return _BLOCK.findall(text)


class Reader:
    def __init__(self, home):
        self.home = home
        self.project = home / "example_project"
        self._shop, self._shop_port = None, free_port()
        #: What stands in the manual, and what takes its place here.
        self.stand_ins = {":8000": f":{self._shop_port}", "/path/to": str(home)}
        leftovers = shutil.ignore_patterns(".*", "*.db", "*.json*", "*.html")
        shutil.copytree(EXAMPLE, self.project, ignore=leftovers)
        spider = self.project / "shopbot/products.py"
        spider.write_text(self._localized(spider.read_text()))
        command = home / ".venv/bin/scrapy"
        command.parent.mkdir(parents=True)
        command.write_text(f'#!/bin/sh\nexec {warm_python()} -m scrapy.cmdline "$@"\n')
        command.chmod(0o700)
        command.with_name("scrapyd-client").symlink_to(
            Path(sys.executable).with_name("scrapyd-client")
        )
        path = [str(command.parent), str(Path(sys.executable).parent), os.environ["PATH"]]
        self.variables = {"HOME": str(home), "PATH": os.pathsep.join(path)}
        self.variables["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""
        self._start_the_shop()

    def follow(self, blocks):
        for language, text in blocks:
            text = self._localized(text)
            if name := _FILE_NAME.match(text):
                with (self.project / name[1]).open("a") as file:
                    file.write(f"\n{text}")
            elif text.startswith("python -m shopbot.serve"):
                self._start_the_shop(*text.split()[3:])
            elif language == "crontab":
                self._run(text.split(maxsplit=5)[5], self.home, {"PATH": "/usr/bin:/bin"})
            elif language == "console":
                self._type(text.replace("\\\n", "").splitlines())

    def close(self):
        if self._shop:
            self._shop.terminate()
            self._shop.communicate()

    def _type(self, lines):
        """Run the lines after "$". The others must be in the output in order; "..." is any text."""
        commands = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        output = self._run("\n".join(commands), self.project)
        position = 0
        for shown in (line for line in lines if not line.startswith("$ ")):
            pattern = ".*".join(re.escape(part.strip()) for part in shown.split("..."))
            found = re.compile(pattern).search(output, position)
            assert found, f"{shown}\nis missing from\n{output}"
            position = found.end()

    def _run(self, script, folder, variables=None):
        done = subprocess.run(
            ["/bin/sh", "-ec", f"exec 2>&1\n{script}"],
            cwd=folder,
            env=self.variables | (variables or {}),
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    def _start_the_shop(self, *options):
        self.close()
        command = [sys.executable, "-m", "shopbot.serve", "--port", str(self._shop_port), *options]
        self._shop = subprocess.Popen(command, cwd=self.project, stdout=subprocess.PIPE)
        assert self._shop.stdout.readline().startswith(b"The shop is at")

    def _localized(self, text):
        for written, actual in self.stand_ins.items():
            text = text.replace(written, actual)
        return text
