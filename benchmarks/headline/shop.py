"""A web shop: wide events with skewed text keys, and every type read by some rule."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from benchmarks.headline.log import Log, iso
from benchmarks.streams import Record

RULES = Path(__file__).with_suffix(".crs")
# The rules that are also written for Flink CEP and Siddhi.
SHARED = (
    *("outside", "probing"),
    *("taken_over", "new_card_big", "quick_refund", "hurried", "moved"),
    *("reset_unused", "abandoned", "unpaid", "unpacked", "unshipped"),
    "changed_country",
)

# What follows what in a visit, by weight.
FLOW = {
    "login_failed": {"login_failed": 3, "login": 5, "password_reset": 1, "end": 1},
    "password_reset": {"login": 8, "end": 2},
    "login": {"view": 80, "search": 16, "address_changed": 2, "card_added": 2},
    "search": {"view": 7, "search": 2, "end": 1},
    "view": {"view": 40, "search": 12, "cart": 22, "end": 26},
    "cart": {"view": 3, "cart": 1, "checkout": 4, "end": 2},
    "address_changed": {"view": 6, "checkout": 3, "end": 1},
    "card_added": {"checkout": 7, "card_added": 1, "end": 2},
    "checkout": {"paid": 78, "declined": 12, "end": 10},
    "declined": {"declined": 2, "card_added": 3, "paid": 3, "end": 2},
    "paid": {"packed": 97, "refund": 1, "end": 2},
    "packed": {"shipped": 98, "end": 2},
    "shipped": {"end": 95, "refund": 5},
    "refund": {"end": 1},
}
PLACES = [
    ("FR", 48.9, 2.3),
    ("DE", 52.5, 13.4),
    ("ES", 40.4, -3.7),
    ("US", 40.7, -74.0),
    ("BR", -23.5, -46.6),
    ("JP", 35.7, 139.7),
]
AGENTS = [
    f"Mozilla/5.0 ({system}) Browser/{version}.0"
    for system in ("X11; Linux x86_64", "Windows NT 10.0; Win64", "iPhone; OS 18")
    for version in range(120, 126)
]
START = 1772352000
VISITS_A_SECOND = 100 / 6.5  # about 100 events
MOST_DELAY = 60


@dataclass(frozen=True)
class Shop(Log):
    events: int = 500_000
    late: float = 0  # the share of the same events that comes up to a minute behind

    def arrivals(self) -> list[Record]:
        rng, clock = random.Random(1), float(START)
        made: list[tuple[float, Record]] = []
        while len(made) < self.events:
            clock += rng.expovariate(VISITS_A_SECOND)
            made.extend(_visit(rng, clock))
        made = sorted(made, key=itemgetter(0))[: self.events]
        made.sort(key=lambda pair: pair[0] + (MOST_DELAY * rng.random() if rng.random() < self.late else 0))
        return [event for _, event in made]


def shared_rules() -> str:
    """Each of them is one line of the rule file."""
    heads = tuple(f"chronicle {name}[" for name in SHARED)
    lines = RULES.read_text(encoding="utf-8").splitlines(keepends=True)
    return "".join(line for line in lines if line.startswith(heads))


def _visit(rng: random.Random, time: float) -> Iterator[tuple[float, Record]]:
    user, visit = int(500_000 * rng.random() ** 2), f"{rng.getrandbits(64):016x}"
    client = _client(rng, user)
    kind = "login" if rng.random() < 0.9 else "login_failed"
    amount = round(rng.lognormvariate(3.7, 1), 2)
    while kind != "end":
        item = int(20_000 * rng.random() ** 2)
        event = {
            "time": iso(time),
            "type": kind,
            "user": f"user-{user:06}",
            "visit": visit,
            "item": f"SKU-{item}",
            "amount": amount,
            "shop": f"shop-{item % 200}",
            "ms": int(rng.lognormvariate(4.5, 0.8)),
            "path": f"/{kind}/{item}?ref={rng.getrandbits(24):x}",
            "client": client,
        }
        yield time, event
        [kind] = rng.choices(list(FLOW[kind]), list(FLOW[kind].values()))
        time = time + 0.002 + rng.expovariate(1 / 20)


def _client(rng: random.Random, user: int) -> Record:
    """Mostly a browser at the user's own place and address."""
    country, lat, lon = PLACES[user % 6 if rng.random() < 0.98 else rng.randrange(6)]
    home = f"10.{user % 251}.{user // 251 % 251}.{user % 13}"
    ip = home if rng.random() < 0.99 else f"198.51.100.{rng.randrange(20)}"
    agent = rng.choice(AGENTS) if rng.random() < 0.995 else "python-requests/2.32"
    return {"ip": ip, "agent": agent, "country": country, "lat": lat, "lon": lon}
