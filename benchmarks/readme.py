"""The README's table: the headline workloads, with each peer at its best."""

from benchmarks.headline.jobs import FEED, PEERS, POST, RUN
from benchmarks.measure import Figure, Figures
from benchmarks.sections import fleet, shop
from benchmarks.tables import NONE, Row, Table, thousands

TITLES = {
    RUN: "**Chronicle**, `run`, the whole process",
    FEED: "**Chronicle**, `feed` from Python",
    POST: "**Chronicle** over HTTP, on disk before each answer",
    **{peer: f"{peer}, in memory, warmed up" for peer in PEERS},
}


def speed(in_shop: Figures, in_fleet: Figures) -> Table:
    def cells(name: str) -> list[Figure | None]:
        return [
            *(in_shop.get((shop.ROW, rules, name)) for rules in (shop.ALL, shop.FEW)),
            in_fleet[fleet.ROW, name],
        ]

    rows: list[Row] = [
        [title, *(thousands(figure) if figure else NONE for figure in cells(name))]
        for name, title in TITLES.items()
    ]
    rows.append(["HTTP / the faster peer", "", shop.against_peers(in_shop, POST), ""])
    return Table(["thousand events a second", f"`shop`, {shop.ALL}", f"`shop`, {shop.FEW}", "`fleet`"], rows)
