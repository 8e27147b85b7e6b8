"""A stand-in for ``python`` that has Scrapy imported already, which is most of a command's time.

A server does the imports once, and forks a process for each call. The stand-in is a small script
that hands the server its arguments, folder, environment and standard streams.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from select import select
from tempfile import TemporaryDirectory

# No more of Scrapy than the command itself imports first, since compare patches what comes later.
_PRELOADED = """scrapy.cmdline scrapy_linknorm.commands aiohttp aiohttp.web httpx tldextract
protego itemadapter PIL.Image redis.asyncio twisted.web.client twisted.conch.telnet
scrapy.core.engine scrapy.core.scheduler scrapy.core.downloader.handlers.http11
scrapy.extensions.feedexport scrapy.downloadermiddlewares.cookies""".split()
_CLIENT = """#!{python} -IS
import json, os, socket, sys
server = socket.socket(socket.AF_UNIX)
server.connect({address!r})
socket.send_fds(server, [b"."], [0, 1, 2])
server.sendall(json.dumps([sys.argv, os.getcwd(), dict(os.environ)]).encode() + b"\\n")
sys.exit(int(server.recv(16)))
"""


@cache
def _start():
    folder = TemporaryDirectory()
    script, address = Path(folder.name, "python"), f"{folder.name}/socket"
    script.write_text(_CLIENT.format(python=sys.executable, address=address))
    script.chmod(0o700)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            # As compare sets it for its two crawls.
            env=os.environ | {"PYTHONHASHSEED": "1"},
        )
    return str(script), folder, server


def warm_python():
    return _start()[0]


def _serve(listener):
    """Return in each new process, with the connection of its caller."""
    for name in _PRELOADED:
        with suppress(ImportError):
            importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # Standard input ends with the tests.
    while sys.stdin not in select([sys.stdin, listener], [], [])[0]:
        caller = listener.accept()[0]
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return caller
        caller.close()
    sys.exit()


def _supervise(child, caller):
    def end_with_the_caller():
        caller.recv(1)
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)

    threading.Thread(target=end_with_the_caller).start()
    with suppress(OSError):
        caller.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def _run(caller):
    streams = socket.recv_fds(caller, 1, 3)[1]
    (sys.executable, option, what, *arguments), folder, variables = json.loads(
        caller.makefile().readline()
    )
    if child := os.fork():
        for stream in streams:
            os.close(stream)
        _supervise(child, caller)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # The old objects remember what kind of stream they had.
    sys.stdin, sys.stdout, sys.stderr = (
        os.fdopen(number, mode, 1, errors="backslashreplace", closefd=False)
        for number, mode in enumerate("rww")
    )
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.path.insert(0, folder)
    sys.argv = [what, *arguments]
    if option == "-m":
        sys.modules.pop(what, None)
        runpy.run_module(what, run_name="__main__", alter_sys=True)
    else:
        exec(what, {"__name__": "__main__"})


if __name__ == "__main__":
    _run(_serve(socket.socket(fileno=int(sys.argv[1]))))
