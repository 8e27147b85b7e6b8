"""Running the scrapy command as a user would."""

import subprocess

from .cases import ROOT
from .warm_python import warm_python

EXAMPLE = ROOT / "example_project"


def scrapy(*arguments, cwd, stdin=b"", python=None):
    command = [python or warm_python(), "-m", "scrapy.cmdline", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, timeout=300)
    done.stdout, done.stderr = (
        stream.decode(errors="surrogateescape") for stream in (done.stdout, done.stderr)
    )
    return done
