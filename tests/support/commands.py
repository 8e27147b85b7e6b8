"""Running the scrapy command as a user would."""

import subprocess
import sys

from .cases import ROOT

EXAMPLE = ROOT / "example_project"


def scrapy(*arguments, cwd, stdin=b"", python=sys.executable):
    command = [python, "-m", "scrapy.cmdline", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, timeout=300)
    done.stdout, done.stderr = (
        stream.decode(errors="surrogateescape") for stream in (done.stdout, done.stderr)
    )
    return done
