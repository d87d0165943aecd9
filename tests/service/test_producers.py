"""Producers as they really are: late, with wrong clocks, with outages and backlogs. No option is given."""

import json
import random
from collections import defaultdict

import pytest

import chronicle
from chronicle.events.time import SECOND
from chronicle.service.core import retraction

from .harness import MIXED, THOROUGH, UNANSWERED, comparable, event, pieces, stream
from .simulation import MARGIN, SILENT, START, TIMEOUT, Simulation, beat

DAY = 86_400
COUNT = "chronicle thrice[?h] { event(beat[host=?h], T) occurs(3, oo, beat[host=?h], (T - 10, through T)) }"
DAILY = 'chronicle missed { event(cron["0 9 * * *"], T) noevent(report, (T - 1h, T)) }'


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    made = []

    def start(*rules, **settings):
        made.append(Simulation(tmp_path / str(len(made)), monkeypatch, *rules, **settings))
        return made[-1]

    yield start
    for one in made:
        one.folder.close()


def as_run(rules, events, until):
    return comparable(one.record() for one in chronicle.recognize(chronicle.compile(rules), events, until))


def beat_for(service, seconds, hosts=range(3), late=0, source="http"):
    for _ in range(seconds):
        service.post(*(beat(service.now - late, host) for host in hosts), source=source)
        service.wait(1)


@pytest.mark.parametrize("late", [0, 90, -62, -3600, 3600, DAY])
def test_a_feed_with_any_offset_dies_and_is_reported_on_time(simulate, late):
    service = simulate()
    beat_for(service, 3, ["web"], late)
    service.wait(60)
    assert service.alerts() == [(2 + TIMEOUT + MARGIN, "web")]
    assert "the source 'http' has been silent for 61 s" in service.problems()
    assert any("the wall clock" in problem for problem in service.problems()) == bool(late)


def test_a_fast_producer_gets_the_results_of_run(simulate):
    service = simulate(COUNT)
    beat_for(service, 12, [1], late=-62)
    service.wait(6)
    events = [beat(START + 62 + n, 1) for n in range(12)]
    assert comparable(service.standing()) == as_run(COUNT, events, "oo")
    assert len(service.standing()) == 10


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("together", [True, False], ids=["all are under way", "the slow appear later"])
def test_hosts_behind_five_shippers(simulate, named, together):
    service, lates = simulate(), [1, 15, 30, 44, 58]
    for second in range(200):
        for number, late in enumerate(lates):
            sent = second - late
            hosts = [host for host in range(number, 100, 5) if (sent + host // 5) % 10 == 0]
            if together or sent >= 0:
                alive = [host for host in hosts if host != 0 or sent <= 100]
                service.post(
                    *(beat(START + sent, host) for host in alive), source=f"s{number}" if named else "http"
                )
        service.wait(1)
    assert service.alerts() == [(100 + TIMEOUT + 58 + MARGIN, 0)]
    assert service.ledger.tally["revisions", ""] <= len(lates)
    assert service.problems() == []
    if named:
        assert {name: one.holds_up // SECOND for name, one in service.sources().items() if one.holds_up} == {
            "s4": 14
        }


def test_a_straggler_is_revised_and_holds_nobody_up(simulate):
    service = simulate(SILENT + UNANSWERED)
    service.post(event("ask", service.now, k=1))
    beat_for(service, 100)
    service.post(event("reply", START + 1, k=1))
    assert (service.alerts(), service.alerts("retracted")) == ([(35, 1)], [(100, 1)])
    beat_for(service, 40, hosts=[0, 1])
    assert service.alerts()[1:] == [(99 + TIMEOUT + MARGIN, 2)]


def test_what_was_announced_stands_until_a_slower_source_spoils_it(simulate):
    state = "state waiting[?k] { initiated { event(ask[k=?k], T) } terminated { event(reply[k=?k], T) } }"
    service = simulate(UNANSWERED + state)
    service.post(event("reply", service.now, k=0))
    service.wait(30)
    service.post(*(event("ask", service.now, k=k) for k in (1, 2)))
    service.wait(10)
    service.post(event("ask", service.now, k=3))
    service.wait(30)
    assert service.alerts() == [(65, 1), (65, 2)]
    for _ in range(70):
        sent = service.now - 60
        service.post(event("reply", sent, k=2 if sent == START + 35 else 0), source="slow")
        service.wait(1)
        if sent == START + 20:
            service.restart(0)
    assert service.alerts() == [(65, 1), (65, 2), (135, 3)]
    assert service.alerts("retracted") == [(95, 2)]
    assert [key for _, key in service.alerts("started")] == [1, 2, 3]
    service.post(event("reply", START + 31, k=1))  # no longer provisional, it is revised as any other
    assert service.alerts("retracted")[1:] == [(140, 1)]


def test_a_source_that_no_rule_reads_holds_nothing_up(simulate):
    service = simulate()
    for second in range(40):
        service.post(event("noise", service.now - 100), source="slow")
        service.post(*[beat(service.now, 1)] * (second < 3))
        service.wait(1)
    assert service.alerts() == [(2 + TIMEOUT + MARGIN, 1)]


@pytest.mark.parametrize("downtime", [14, 70, 3600])
def test_a_live_event_before_the_backlog_raises_nothing(simulate, downtime):
    service = simulate(SILENT.replace(str(TIMEOUT), "8"))
    beat_for(service, 10, range(20))
    service.restart(downtime)
    backlog = [beat(service.now - ago, host) for ago in range(downtime, 0, -2) for host in range(19)]
    for part in pieces(backlog, len(backlog) // 40 + 1):  # more slowly than the grace period allows for
        beat_for(service, 1, range(19))
        service.post(*part)
    beat_for(service, 130, range(19))
    assert [host for _, host in service.alerts()] == [19]


def test_events_without_a_time_are_stamped_whatever_came_before(simulate):
    service = simulate()
    beat_for(service, 3)
    service.restart(70)
    service.post(beat(START + 3, 0))
    for _ in range(2):
        answer = service.post({"type": "beat", "host": 5}, {"type": "beat", "host": 6})
        assert (answer["accepted"], answer["stamped"]) == (2, 2)
        service.restart(1)
    assert service.sources()["http"].newest == (START + 3) * SECOND
    mixed = service.post({"type": "beat", "host": 5}, beat(service.now, 6))
    assert (mixed["accepted"], mixed["stamped"], mixed["rejected"][0]["index"]) == (1, 0, 0)


@pytest.mark.parametrize("place", [0, 149, 150, 299])
@pytest.mark.parametrize("jump", [30 * DAY, 3 * 3600, 90 * 365 * DAY])
def test_one_wild_row_does_not_move_the_clock(simulate, place, jump):
    service, base = simulate(MIXED), START - 30 * DAY - 100
    events = [one | {"time": base + one["time"]} for one in stream(600)]
    events[place] = event("noise", events[place]["time"] + jump)
    answers = [service.post(*part) for part in pieces(events, 150)]
    assert [sum(answer[count] for answer in answers) for count in ("accepted", "ahead", "late")] == [
        600,
        1,
        0,
    ]
    service.move_clock(base + 700)
    del events[place]
    ended = [one for one in service.standing() if one.get("end", 0) is not None]
    assert (comparable(ended), service.alerts("retracted")) == (as_run(MIXED, events, base + 700), [])


def test_the_next_event_confirms_a_jump(simulate):
    service = simulate(UNANSWERED)
    service.post(event("ask", 10, k=1))
    assert service.post(event("other", 100 * DAY))["ahead"] == 1
    assert service.alerts() == []
    assert service.post(event("other", 100 * DAY + 1))["recognized"] == 1


def test_one_producer_with_a_fast_clock_makes_no_other_late(simulate):
    service = simulate()
    for second in range(700):
        service.post(beat(service.now + 3600 * (second > 3), "fast"))
        service.post(*[beat(service.now, "right")] * (second % 20 == 0))
        service.wait(1)
    assert [host for _, host in service.alerts()] == ["fast"]  # by its own clock, it did skip an hour


def test_a_clock_that_is_set_forward_is_followed(simulate):
    service = simulate()
    beat_for(service, 5, ["old"])
    beat_for(service, 310, ["web"], late=-3600)
    service.wait(40)
    assert service.alerts()[1:] == [(314 + TIMEOUT + MARGIN, "web")]


@pytest.mark.parametrize("source", ["http", "import"])
def test_old_history_is_recognized_beside_a_live_stream(simulate, source):
    service = simulate(MIXED + SILENT)
    beat_for(service, 2, ["web"])
    events = [one | {"time": START - 30 * DAY + one["time"]} for one in stream(120)]
    for part in reversed(pieces(events, 40)):
        assert service.post(*part, source=source)["too_old"] == 0
    service.wait(30)
    assert service.alerts()[-1] == (1 + TIMEOUT + MARGIN, "web")
    old = [one for one in service.standing() if one.get("chronicle") != "silent" and one["end"] is not None]
    assert comparable(old) == as_run(MIXED, events, "oo")


def test_an_event_too_old_to_judge_is_stored_and_counted(simulate):
    service = simulate(retention=60 * SECOND)
    beat_for(service, 200)
    service.purge()
    answer = service.post(beat(START + 1, 9), beat(service.now, 0))
    assert (answer["accepted"], answer["too_old"], service.alerts()) == (2, 1, [])
    assert "stored but not judged" in service.problems()[0]
    assert [one.get("host") for one in next(service.store.log.entries_of(601, 602)).batch().events] == [9, 0]


def test_a_first_event_of_1970_makes_no_ticks(simulate):
    service = simulate(DAILY + " chronicle warm { event(boot, T) warmup 1min }")
    service.post(event("other", 0))
    for _ in range(100):
        service.post(event("boot", service.now))
        service.wait(1)
    service.post(event("boot", START - 200))  # a revision must find the same
    assert {one["chronicle"] for _, _, one in service.heard} == {"warm"}
    assert service.alerts()[0] == (60 + MARGIN + 1,)


def test_a_silence_that_is_lived_through_still_ticks(simulate):
    service = simulate(DAILY.replace("0 9", "*/10 *").replace("1h", "1min"), retention=60 * SECOND)
    service.post(event("boot", service.now))
    service.wait(2 * 3600)
    service.post(event("boot", service.now), event("boot", START + 1))
    assert (len(service.alerts()), service.alerts("retracted")) == (12, [])


def test_a_new_rule_on_a_feed_that_is_behind_applies_from_now_on(simulate):
    service = simulate()
    beat_for(service, 100, [1], late=90)
    service.upload(COUNT, "new.crs")
    beat_for(service, 10, [1], late=90)
    assert min(one["time"] for one in service.standing()) == START + 100 - 90 - MARGIN


def test_a_mistaken_request_is_taken_back_with_its_time(simulate):
    service = simulate(UNANSWERED)
    service.post(event("ask", 10, k=1))
    assert service.post(event("other", 500), event("other", 501))["recognized"] == 1
    retraction.undo_request(service.ledger, 2, 3)
    assert (service.post(event("reply", 20, k=2))["late"], service.standing()) == (0, [])


def test_two_histories_wait_for_each_other_while_both_are_sent(simulate):
    service = simulate(UNANSWERED)
    service.post(event("reply", 0, k=0), source="replies")
    service.post(event("ask", 10, k=1), event("ask", 20, k=2), event("ask", 900, k=3), source="asks")
    service.post(event("reply", 15, k=1), source="replies")
    service.wait(130)
    assert [key for _, key in service.alerts()] == [2]


def producers(rng, seconds):
    """For each second, what arrives: (source, events). Also when each dead host last beat, and its delay."""
    arrivals, deaths = defaultdict(list), {}
    offset, named = rng.choice([0, 0, 90, -62, -3600, 3600]), rng.random() < 0.5
    for shipper in range(rng.randint(1, 4)):
        late, jitter, every = rng.randint(0, 50), rng.choice([0, 3, 12]), rng.choice([1, 1, 4])
        outage = rng.randrange(150, 200), rng.choice([0, 0, 8])  # too short to raise an absence
        batches, source = defaultdict(list), f"s{shipper}" if named else "http"
        for host in range(100 * shipper, 100 * shipper + 8):
            last = rng.randrange(100, 200) if rng.random() < 0.2 else seconds
            times = range(-70 + rng.randrange(5), last, 5)
            deaths |= {host: times[-1]} if last < seconds else {}
            for time in times:
                due = time + late + rng.randint(0, jitter)
                due = sum(outage) if outage[0] <= due < sum(outage) else due + -due % every
                batches[due].append(beat(START + time - offset, host))
        wild = {"type": "beat", "time": START + rng.choice([-1, 1]) * rng.choice([DAY, 400 * DAY])}
        batches[rng.randrange(20, seconds)].append(wild)
        for due, events in batches.items():
            arrivals[due].append((source, events))
    return arrivals, deaths


@pytest.mark.parametrize("seed", range(12 * THOROUGH))
def test_healthy_hosts_are_never_reported_and_dead_ones_always(simulate, seed):
    rng, service, seconds = random.Random(seed), simulate(), 450
    arrivals, deaths = producers(rng, seconds)
    down, downtime = rng.randrange(60, 200), rng.choice([0, 14, 70])
    for second in range(seconds):
        if second == down:
            service.restart(downtime)
        if down <= second < down + downtime:  # each shipper sends this later, in its own time
            for source, events in arrivals[second]:
                arrivals[down + downtime + rng.randrange(20)].append((source, events))
            continue
        for source, events in arrivals[second]:
            service.post(*events, source=source)
        service.wait(1)
    reported = {host: when for when, host in service.alerts()}
    assert (reported.keys(), service.alerts("retracted")) == (deaths.keys(), [])
    # The slowest shipper is 70 s late. A backlog is waited for like any spread, and a start for 30 s more.
    assert all(reported[host] <= deaths[host] + TIMEOUT + MARGIN + 70 + downtime + 30 for host in deaths)


@pytest.mark.parametrize("seed", range(10 * THOROUGH))
def test_rewinds_change_no_final_result(simulate, seed):
    rng, service = random.Random(seed), simulate(MIXED)
    lates = [0, *(rng.randrange(100) for _ in range(3))]
    arrivals, sent = defaultdict(list), []
    for one in stream(200, seed):
        source = rng.randrange(1 + one["time"] // 50)
        arrivals[one["time"] + lates[source]].append((source, one | {"time": START + one["time"]}))
    for second in range(500):
        for source, one in arrivals[second]:
            service.post(one, source=str(source) if seed % 2 else "http")
            sent.append(one)
        if rng.random() < 0.01:
            service.restart(0)
        service.wait(1)
    ended = [one for one in service.standing() if one["end"] is not None]
    assert comparable(ended) == as_run(MIXED, sent, "oo")
    believed = set()
    for _, kind, record in service.heard:
        assert (record["id"] in believed) == (kind == "retracted"), json.dumps(record)
        believed ^= {record["id"]}
    assert believed == {one["id"] for one in service.standing()}


def old_beats(first, last, hosts):
    return [beat(START - DAY + second, host) for second in range(first, last, 10) for host in hosts]


@pytest.mark.parametrize("source", ["http", "import"])
def test_history_in_parts_beside_a_live_stream_raises_only_true_absences(simulate, source):
    service = simulate()
    beat_for(service, 30)
    for first in range(0, 500, 100):
        service.post(*old_beats(first, first + 100, "ab" if first < 200 else "a"), source=source)
        beat_for(service, 2)
    assert service.alerts() == [(34, "b")]
    service.restart(0)
    beat_for(service, 40)
    assert service.alerts() == [(34, "b"), (48, "a")]
    assert service.alerts("retracted") == service.problems() == []


def test_a_producer_too_late_to_wait_for_shows_and_is_not_called_dead_at_each_beat(simulate):
    service = simulate()
    beat_for(service, 30)
    for _ in range(12):
        service.post(beat(service.now - 600, "slow"))
        beat_for(service, 20)
    assert service.problems() == [
        "a producer of 'http' is 600 s behind, which is too late to wait for; give it its own source"
    ]
    beat_for(service, 60)
    # Its first event cannot be told from a straggler.
    assert service.alerts() == [(30, "slow"), (290, "slow")]
    assert (len(service.alerts("retracted")), service.problems()) == (1, [])


def test_a_producer_far_ahead_of_its_source_shows(simulate):
    service = simulate()
    beat_for(service, 30)
    service.post(beat(service.now + 3600, "fast"))
    assert ["far ahead of its clock" in problem for problem in service.problems()] == [True]
    beat_for(service, 61)
    assert service.problems() == []


def test_a_corrected_clock_is_healthy_again(simulate):
    service = simulate()
    beat_for(service, 30, late=-3600)
    assert service.problems() == ["the source 'http' is 3600 s ahead of the wall clock"]
    beat_for(service, 70)
    assert service.problems() == []


def test_the_backlog_of_a_downtime_is_not_learnt_as_a_delay(simulate):
    service = simulate()
    beat_for(service, 30)
    service.restart(60)
    for first in (30, 32, 34):
        service.post(*(beat(START + second, host) for second in (first, first + 1) for host in range(3)))
        service.wait(1)
    service.post(*(beat(START + second, host) for second in range(36, 93) for host in range(3)))
    beat_for(service, 40)
    assert service.sources()["http"].delay <= MARGIN * SECOND
    assert service.alerts() == []


@pytest.mark.parametrize("wrong", [START + 9000 * DAY, START - 100 * DAY])
@pytest.mark.parametrize("size", [1, 2, 6])
def test_history_goes_back_when_the_rows_that_made_it_jump_are_outnumbered(simulate, wrong, size):
    service, first = simulate(), START - 400 * DAY
    events = [beat(first + 10 * n, "a") for n in range(120)]
    events[58:60] = [beat(wrong, "typo"), beat(wrong + 10, "typo")]
    for at in range(0, len(events), size):
        answer = service.post(*events[at : at + size])
    assert (answer["late"], service.ledger.progress.watermark) == (0, (first + 1190 - MARGIN) * SECOND)
    assert [
        (one["args"], one["events"][0]["time"]) for one in service.standing() if one["args"] == ["a"]
    ] == [(["a"], first + 570)]
