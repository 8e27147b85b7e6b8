"""Generated sites whose answers change from one visit to the next."""

import random
from collections import Counter
from threading import Lock

from .crawling import EX
from .server import HANG_UP, Reply, links, redirect

PAGES = 30


def refresh(content, **headers):
    return Reply(f'<meta http-equiv="refresh" content="{content}"><p>page', headers=headers)


def in_turn(answers):
    """Return a site whose paths give their *answers* one by one, and then the last for ever."""
    visits, lock = Counter(), Lock()

    def site(url):
        own = answers.get(url.removeprefix(EX), ["<p>page"])
        with lock:
            visits[url] += 1
            return own[min(visits[url], len(own)) - 1]

    return site


def changing_site(seed):
    rng = random.Random(seed)
    answers = {}

    def obstacle(path):
        times, own = rng.randint(1, 5), f"/queue{path}/{rng.random()}"
        match rng.choice(["wait", "reload", "bounce", "queue", "login", "limit", "other", "ping"]):
            case "wait":
                return [refresh(f"{rng.randrange(5)};url={path}")] * times
            case "reload":
                return [refresh("3", **{"Set-Cookie": "a=1"})] * times
            case "bounce":
                return [redirect(path, rng.choice([302, 307]))] * times
            case "queue":
                answers[own] = [*[refresh(f"1;url={own}")] * times, redirect(path, 302)]
                return [redirect(own, 302)]
            case "login":
                answers[own] = [refresh(f"0;url={path}", **{"Set-Cookie": "user=1"})]
                return [redirect(own, 302)]
            case "limit":
                return [rng.choice([Reply(status=429), Reply(status=503), HANG_UP])]
            case "other":
                answers[own] = [refresh("0;url=/about")]
                return [Reply(status=429), redirect(rng.choice([own, "/about"]), 302)]
            case "ping":
                answers[own] = [redirect(path, 302)]
                return [redirect(own, 302)] * times

    for number in range(PAGES):
        path = f"/p{number}"
        children = [f"/p{child}" for child in range(3 * number + 1, 3 * number + 4)]
        page = f"<h1>{path}</h1>" + links(*children[: max(PAGES - 3 * number - 1, 0)], "/about")
        page += refresh("30").body * (rng.random() < 0.1)
        before = [answer for _ in range(rng.choice([0, 1, 1, 2])) for answer in obstacle(path)]
        answers[path] = [*before, page]
    answers["/about"] = ["<h1>/about</h1>"]
    return in_turn(answers)
