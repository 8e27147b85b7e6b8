"""Generated sites that serve one page under different URLs, and know which URLs those are."""

import random
import re
from html import escape
from urllib.parse import parse_qsl, urlsplit

from .server import NOT_FOUND, Reply, links, redirect

WORDS = "oak linen copper river meadow lantern harbor pebble saffron willow ember quartz".split()
PARAMS = ("ref", "sid", "view", "src")
LOOK_ALIKES = {
    "error": (500, "<h1>Internal Server Error</h1>"),
    "soft 404": (200, "<h1>Hmm</h1><p>We looked everywhere, but this page has gone walking."),
    "login": (200, "<h1>Members</h1><form><input name=user><input type=password></form>"),
    "block": (200, "<h1>Hold on</h1><p>Your traffic looks automated, so we paused it."),
    "shell": (200, '<div id="app"></div><script src="/app.js"></script>'),
}
NOISES = {
    "token": lambda r, url: f'<form><input type="hidden" name="csrf" value="{_hex(r)}"></form>',
    "script": lambda r, url: f"<script>track('{escape(url)}', {r.random()})</script>",
    "time": lambda r, url: f"<p>Updated 2026-03-0{r.randint(1, 9)} 10:15:{r.randint(10, 59)}</p>",
    "id": lambda r, url: f"<small>{_hex(r)}</small>",
    "counter": lambda r, url: f"<p>Parcels sent so far: {r.randrange(10**6)}</p>",
    "advert": lambda r, url: f'<div class="promo">Try our {" ".join(r.sample(WORDS, 3))}</div>',
    "echo": lambda r, url: f'<a rel="nofollow" href="{escape(url)}#top">Permalink</a>',
    "asset": lambda r, url: f'<img src="/logo.png?v={_hex(r)}">',
}


def _hex(rng):
    return f"{rng.getrandbits(64):016x}"


class Host:
    """*meanings* says of each variation whether it is noise, redirects, or selects content."""

    def __init__(self, name, rng):
        self.name = name
        self.size = rng.randint(8, 14)
        self.meanings = {
            p: rng.choice(["noise", "noise", "content"]) for p in rng.sample(PARAMS, 2)
        }
        self.meanings["slash"] = rng.choice(["noise", "redirect", "content", "broken", "rare"])
        for extra in rng.sample(["tracking", "session", "index", "case"], 2):
            is_noise = extra in {"tracking", "session"} or rng.random() < 0.6
            self.meanings[extra] = "noise" if is_noise else "content"
        self.noises = rng.sample(sorted(NOISES), rng.randint(1, 4))
        self.difference = rng.choice(["price", "word", "image", "order"])
        self.look_alike = rng.choice(sorted(LOOK_ALIKES))
        self.echoes_query = rng.random() < 0.5
        self.template = " ".join(f"<p>{' '.join(rng.choices(WORDS, k=40))}</p>" for _ in range(25))
        self.hrefs = ["/list", "/list?page=2", "/list?sort=asc", "/list?sort=desc"]
        self.hrefs += [f"/members/{n}?tab={tab}" for n in range(5) for tab in ("a", "b")]
        for number in range(self.size):
            self.hrefs += [
                f"/item/{number}",
                *(self._variant(number, v, rng) for v in self.meanings),
            ]
        rng.shuffle(self.hrefs)

    def true_flags(self):
        noise = {
            name for name, meaning in self.meanings.items() if meaning in {"noise", "redirect"}
        }
        return {
            "strip_trailing_slash": "slash" in noise,
            "strip_tracking_params": "tracking" in noise,
            "strip_session_ids": "session" in noise,
            "strip_index_page": "index" in noise,
            "ignore_path_case": "case" in noise,
            "strip_params": sorted(noise.intersection(PARAMS)),
        }

    def _variant(self, number, variation, rng):
        return {
            "slash": f"/item/{number}/",
            "tracking": f"/item/{number}?{rng.choice(['utm_source', 'gclid'])}={rng.choice(WORDS)}",
            "session": f"/item/{number};jsessionid={_hex(rng)}",
            "index": f"/guide/{number}/index.html",
            "case": f"/Item/{number}",
        }.get(variation, f"/item/{number}?{variation}={rng.choice(WORDS)}")

    def page_of(self, url):
        """Return what is the same for all URLs of one page, or None if *url* serves none."""
        parts = urlsplit(url)
        path = re.sub(";.*", "", parts.path)
        if self.meanings.get("index") == "noise":
            path = path.removesuffix("index.html")
        if self.meanings.get("case") == "noise":
            path = path.lower()
        if re.fullmatch(r"/item/\d+/", path):
            meaning = self.meanings["slash"]
            if meaning in {"broken", "redirect"}:
                return None
            if meaning == "noise" or (meaning == "rare" and path != "/item/3/"):
                path = path[:-1]
        content = {"page", "sort", "tab", *(n for n, m in self.meanings.items() if m == "content")}
        return path, tuple((n, v) for n, v in parse_qsl(parts.query) if n in content)

    def reply(self, url, rng):
        page = self.page_of(url)
        if page is None:
            return redirect(url[:-1]) if self.meanings["slash"] == "redirect" else NOT_FOUND
        path, params = page
        status, head, title = 200, "", "Shop"
        if path == "/":
            guides = [href.removesuffix("index.html") for href in self.hrefs if "index" in href]
            body = links(*self.hrefs, *guides)
        elif path.startswith("/members"):
            status, body = LOOK_ALIKES[self.look_alike]
            if self.look_alike == "shell":
                return Reply(body)
        elif path == "/list":
            numbers = sorted(range(self.size), reverse=("sort", "desc") in params)
            numbers = numbers[4:] if ("page", "2") in params else numbers
            head = '<link rel="canonical" href="/list">'
            body = "".join(f"<li>Model {WORDS[n % 12]}</li>" for n in numbers)
            body += "<p>Cheapest first</p>" * (("sort", "asc") in params)
        elif not re.search(r"\d", path):
            return NOT_FOUND
        else:
            body = self._product(path, params)
            head = f'<link rel="canonical" href="{path.rstrip("/")}">'
        if self.echoes_query:
            body += f'<a rel="nofollow" href="/basket?{escape(urlsplit(url).query)}">Basket</a>'
        noise = "".join(NOISES[name](rng, url) for name in self.noises)
        return Reply(f"<title>{title}</title>{head}<body>{body}{self.template}{noise}", status)

    def _product(self, path, params):
        """Pages that differ, though their URLs are alike, do so in one small thing."""
        number = int(re.search(r"\d+", path)[0])
        is_other = bool(params) or not re.fullmatch(r"/item/\d+|/guide/\d+/", path)
        differs = is_other and self.difference
        features = sorted(WORDS[:4], reverse=differs == "order")
        return (
            f"<h1>{path[1:5].title()} {WORDS[number % 12]} {number}</h1>"
            f"<p>${20 + number + (differs == 'price')}.00</p>"
            f"<p>Comes in {'green' if differs == 'word' else 'blue'}</p>"
            f'<img src="/img/{number}{"-back" * (differs == "image")}.jpg">'
            + "".join(f"<li>{feature}</li>" for feature in features)
        )


class DustSite:
    """Two hosts with their own meanings; the second is often a subdomain of the first."""

    def __init__(self, seed):
        self._rng = random.Random(seed)
        names = ["example.com", self._rng.choice(["shop.example.com", "other.example"])]
        self.hosts = {name: Host(name, self._rng) for name in names}
        self.start_urls = [f"http://{name}/" for name in names]

    def __call__(self, url):
        return self.hosts[urlsplit(url).hostname].reply(url, self._rng)

    def true_domains(self):
        return {name: host.true_flags() for name, host in self.hosts.items()}

    def pages(self, urls):
        """Look-alikes count as pages of their own, which they are once the wall is down."""
        hosts = ((self.hosts[urlsplit(url).hostname], url) for url in urls)
        return {(host.name, page) for host, url in hosts if (page := host.page_of(url))}
