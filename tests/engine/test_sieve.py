"""Among many rules, each recognizes just what it does alone, where no sieve stands before it."""

import random

import pytest

import chronicle

TEXTS = [
    "cmd",
    "CMD.exe",
    "a b",
    "Straße",
    "STRASSE",
    "ΟΔΟΣ",
    "10",
    "10.0",
    "007",
    "true",
    "x*y",
    "A",
    "Z",
    "é",
]
VALUES = [
    *["10.1.2.3", "::ffff:10.9.9.9", "11.0.0.1"],
    *TEXTS,
    "",
    None,
    7,
    10,
    10.0,
    2.5,
    -3,
    True,
    "\ud800",
    {"v": "cmd"},
    [],
    ["cmd", "a b"],
    [7, ["10"]],
]


def atom(dice):
    text, other = dice.choice(TEXTS), dice.choice(TEXTS)
    subject = dice.choice(["?a", "?b", "?b", "?all", "lower(?a)"])
    glob = dice.choice(["{}", "{}*", "*{}", "*{}*", "*{}*{}*", "{}?*", "*", "?"]).format(text[:3], other[-2:])
    return dice.choice(
        [
            f'like({subject}, "{glob}", "{other}")',
            f'like({subject}, "{glob}")',
            f'{dice.choice(["contains", "startswith", "endswith"])}({subject}, "{text[:3]}", "{other[-1]}")',
            f'matches({subject}, "{dice.choice(["^c.d", "(?i)cmd", "[0-9]+$", "a\\s", "."])}")',
            f'{subject} {dice.choice(["=", "!="])} "{text.lower()}"',
            f'{subject} in {{"{text}", 7, {dice.randrange(12)}}}',
            f"?b {dice.choice(['<', '<=', '>', '>=', '='])} {dice.randrange(12)}",
            f"{dice.randrange(12)} < ?a",
            "exists(?b)",
            f'cidr({subject}, "{dice.choice(["10.0.0.0/8", "10.1.2.0/24", "::/0", "0.0.0.0/0"])}")',
            f"length(?b) {dice.choice(['<', '>=', '='])} {dice.randrange(5)}",
            f"?a + ?b * 2 > {dice.randrange(25)}",
            f'extract(lower(?a), "^(..)") in {{{dice.choice(["cm", "st", "10"])}}}',
            "?a = ?b",
        ]
    )


def condition(dice, depth=2):
    if not depth or dice.random() < 0.3:
        return atom(dice)
    left, right = condition(dice, depth - 1), condition(dice, depth - 1)
    return dice.choice([f"({left} and {right})", f"({left} or {right})", f"({left} and not {right})"])


def rule(dice, name):
    pattern = f"e[a={dice.choice(['?a', '??a'])}, b=??b, *=?all{dice.choice(['', '', ', c=7'])}]"
    body = dice.choice(
        [
            f"event({pattern} where {condition(dice)}, T)",
            f"event({pattern} where not {condition(dice)}, T)",
            f"event({pattern}, T) {condition(dice)}",
            f"event({pattern} where {condition(dice)}, T) noevent(f[a=?a], (T, T + 1))",
        ]
    )
    return f"chronicle {name}[?a] {{ {body} }}"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_the_sieve_keeps_back_no_match(seed):
    dice = random.Random(seed)
    texts = [rule(dice, f"r{number}") for number in range(40)]
    events = [
        {"time": time, "type": "e", **{name: dice.choice(VALUES) for name in "abc"}} for time in range(600)
    ]

    def found(text):
        results = chronicle.recognize(chronicle.compile(text), events, "oo")
        return [(one.name, one.instant, repr(one.args)) for one in results]

    together = found("\n".join(texts))
    assert len(together) > 1000
    assert sorted(together) == sorted(one for text in texts for one in found(text))
