import pytest
import yaml

from .pack import correlation, found, load, reasons, rule


def steps(written, user="ann"):
    """Events from words like a@10."""
    pairs = [word.split("@") for word in written.split()]
    return [{"step": step, "time": int(time), "user": user} for step, time in pairs]


@pytest.mark.parametrize(
    ("type", "condition", "events", "times"),
    [
        ("event_count", {"gte": 3}, "a@0 b@30 a@60 a@61 a@119 a@120", [60, 120]),
        ("event_count", {"gte": 3}, "a@0 a@30 a@61", []),
        ("event_count", {"gte": 3}, "a@5 a@5 a@5", [5]),
        ("event_count", {"gt": 1, "lt": 3}, "a@0 a@0 a@0 a@100 a@101", [101]),
        ("temporal", None, "c@0 a@10 a@20 b@30 b@100 c@110", [30]),
        ("temporal", {"gte": 2}, "a@0 a@1 c@2", [2]),
        ("temporal", "(a or b) and not c", "a@0 c@50 b@200 c@400 a@410", [200, 410]),
        ("temporal_ordered", None, "b@0 a@1 c@2 a@100 b@110 a@111 c@160", [160]),
        ("temporal_ordered", None, "a@0 b@30 c@61", []),
        ("temporal_ordered", None, "a@0 b@0 c@0 a@100 b@101 c@101 c@102", [102]),
        ("temporal_ordered", {"gte": 2}, "c@0 a@1 a@100 c@101", [101]),
    ],
)
def test_counts_and_orders(tmp_path, type, condition, events, times):
    rules = load(tmp_path, *map(rule, "abc"), correlation("r", type, [*"abc"], condition=condition))
    assert reasons(rules) == []
    assert found(rules, *steps(events), *steps("b@1", "bo")) == [
        ("r", user, time)
        for user, time in [*(("ann", time) for time in times), *[("bo", 1)] * isinstance(condition, str)]
    ]


@pytest.mark.parametrize(
    ("type", "condition", "time"),
    [
        ("value_count", {"gte": 3}, 3),
        ("value_count", {"gte": 2, "field": ["n", "host"]}, 1),
        ("value_sum", {"gt": 40}, 3),
        ("value_avg", {"gt": 13.2}, 2),
        ("value_median", {"gte": 15}, 3),
        ("value_percentile", {"percentile": 100, "gte": 20}, 2),
        ("value_percentile", {"lte": 25}, 3),
    ],
)
def test_values(tmp_path, type, condition, time):
    rules = load(tmp_path, rule("a"), correlation("r", type, "a", condition={"field": "n"} | condition))
    events = [{"step": "a", "user": "ann", "n": n, "host": host} for host, n in enumerate([10, 10, 20, 90])]
    assert found(rules, *events) == [("r", "ann", time)]


def test_an_event_that_matches_two_rules_counts_once(tmp_path):
    rules = load(
        tmp_path,
        rule("a"),
        rule("b", {"n|gt": 0}),
        correlation("count", "event_count", ["a", "b"], condition={"gte": 2}),
        correlation("sum", "value_sum", ["a", "b"], condition={"field": "n", "gte": 10}),
        correlation("both", "temporal", ["a", "b"]),
    )
    events = [{"step": step, "user": "u", "n": 5} for step in "ax"]
    assert found(rules, *events) == [("both", "u", 0), ("count", "u", 1), ("sum", "u", 1)]


def test_values_are_counted_without_case(tmp_path):
    rules = load(
        tmp_path, rule("a"), correlation("r", "value_count", "a", condition={"field": "n", "gte": 2})
    )
    assert found(rules, *[{"step": "a", "user": "u", "n": n} for n in "xXy"]) == [("r", "u", 2)]


def test_aliases_no_groups_and_generate(tmp_path):
    aliased = correlation("r", "temporal", ["a", "ID-B"], aliases={"user": {"a": "from", "b": "to"}})
    whole = correlation("all", "event_count", "b", condition={"gte": 2}, **{"group-by": None})
    rules = load(tmp_path, rule("a"), rule("b", id="id-b"), aliased, whole | {"generate": True})
    events = {"step": "a", "from": "x", "to": "y"}, {"step": "b", "to": "y"}, {"step": "b", "to": "x"}
    assert found(rules, *events) == [("all", 2), ("b", 1), ("b", 2), ("r", "x", 2)]


def test_a_chain_sees_a_resting_correlation_and_fields_that_it_does_not_group_by(tmp_path):
    many = correlation("many", "event_count", "a", condition={"gte": 2}, **{"group-by": "host"})
    then = correlation("then", "temporal_ordered", ["many", "b"])
    twice = correlation("twice", "event_count", "many", condition={"gte": 2}, timespan="1h")
    rules = load(tmp_path, rule("a"), rule("b"), many, then, twice)
    events = [one | {"host": "h"} for one in steps("a@0 a@1 a@50 b@100 a@200 a@201")]
    assert found(rules, *events) == [("then", "ann", 100), ("twice", "ann", 201)]


def test_a_pipeline_renames_the_fields_of_a_correlation(tmp_path):
    condition = [{"type": "logsource", "category": "log"}]
    step = {"type": "field_name_mapping", "mapping": {"user": "u.name"}, "rule_conditions": condition}
    (tmp_path / "pipeline.yml").write_text(yaml.safe_dump({"transformations": [step]}))
    counting = correlation("r", "event_count", "a", condition={"gte": 2})
    rules = load(tmp_path, rule("a"), counting, sigma_pipeline=tmp_path / "pipeline.yml")
    assert found(rules, *[{"step": "a", "u": {"name": "ann"}}] * 2) == [("r", "ann", 1)]
