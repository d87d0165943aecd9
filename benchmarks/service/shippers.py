"""A hundred hosts beat through five shippers, in real time. One host dies, and only that one should be reported."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.service import server

HOSTS = 100
BEATS_A_SECOND = 20
TIMEOUT = 10
DEATH = 60  # host 0 is silent from this second on
RULES = f"""chronicle silent[?host] {{
  event( beat[host=?host], T )
  noevent( beat[host=?host], (after T, T + {TIMEOUT}s) )
}}"""
# For each way of sending: how late each shipper is, and whether it names itself.
WAYS = {
    "on time": ([0] * 5, False),
    "late, named": ([1, 15, 30, 44, 58], True),
    "late, not named": ([1, 15, 30, 44, 58], False),
}


def shippers(folder: Path, seconds: int = 150) -> dict[str, Any]:
    """Each way has a server of its own. A shipper sends nothing until its first events are due."""
    (rules := folder / "rules.crs").write_text(RULES)
    with ExitStack() as running:
        services = {way: running.enter_context(server.chronicle(rules, folder / way)) for way in WAYS}
        cpu = {way: service.metric("process_cpu_seconds_total") for way, service in services.items()}
        began, reported = time.time(), dict[str, float]()
        for second in range(1, seconds + 1):
            time.sleep(max(0, began + second - time.time()))
            for way, service in services.items():
                _ship(service, began, second, *WAYS[way])
                if way not in reported and service.get("/recognitions?where=host:0")["recognitions"]:
                    reported[way] = second - DEATH - TIMEOUT
        return {way: _figures(service, cpu[way], reported.get(way)) for way, service in services.items()}


def _ship(service: server.Server, began: float, second: int, lates: list[int], named: bool) -> None:
    """Each shipper posts one second of its hosts' beats."""
    for number, late in enumerate(lates):
        sent = second - late - 1
        hosts = [host for host in range(number, HOSTS, len(lates)) if host or sent < DEATH]
        times = [round(began + sent + beat / BEATS_A_SECOND, 3) for beat in range(BEATS_A_SECOND)]
        if sent >= 0:
            events = [{"type": "beat", "time": at, "host": host} for at in times for host in hosts]
            service.call("POST", f"/events?source=shipper{number}" if named else "/events", events)


def _figures(service: server.Server, cpu_before: float, delay: float | None) -> dict[str, Any]:
    cpu = service.metric("process_cpu_seconds_total") - cpu_before
    return {
        "false alerts": int(service.metric("chronicle_recognitions_total")) - (delay is not None),
        "seconds from the deadline to the true alert": delay,
        "microseconds of CPU an event": round(1e6 * cpu / service.metric("chronicle_events_total"), 1),
        "revisions": int(service.metric("chronicle_revisions_total")),
    }
