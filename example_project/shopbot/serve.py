"""Run the shop until Ctrl-C, for the examples of the manual."""

import argparse
from contextlib import suppress

from .server import ShopServer


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m shopbot.serve", description=__doc__)
    parser.add_argument("--day", type=int, default=1, help="from day 2 on, the shop has changed")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    try:
        server = ShopServer(options.port, options.day)
    except OSError as error:
        parser.error(f"port {options.port} is not free ({error})")
    print(f"The shop is at {server.origin}/", flush=True)
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()
