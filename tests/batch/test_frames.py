import pandas as pd

import chronicle

RULES = chronicle.compile("""
chronicle opened[?door] { meta { level = low }  event(open[door=?door, badge=?start], T) }
state ajar[?door] { initiated { event(open[door=?door], T) } terminated { event(shut[door=?door], T) } }
""")
BADGE = 2**60 + 1


def frame_at(time):
    return chronicle.recognize(
        RULES, [{"type": "open", "time": time, "door": "d", "badge": BADGE}], "oo"
    ).to_frame()


def test_dates_become_timestamps():
    opened, ajar = frame_at("2026-03-14T10:00:00.000000001+01:00").to_dict("records")
    moment = pd.Timestamp("2026-03-14T09:00:00.000000001Z")
    assert [opened[name] for name in ("chronicle", "time", "door", "?start", "meta.level")] == [
        "opened",
        moment,
        "d",
        BADGE,
        "low",
    ]
    assert [ajar[name] for name in ("state", "args", "start", "end")] == ["ajar", ["d"], moment, pd.NaT]


def test_numbers_stay_numbers():
    assert frame_at(7)["start"].tolist() == [7, 7]


def test_no_results_still_have_columns():
    assert list(chronicle.to_frame([]).columns) == ["chronicle", "time", "start", "end", "args"]
