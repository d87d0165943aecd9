"""An explanation as lines of text."""

from collections.abc import Iterator

from chronicle.explain.answer import Account, Explanation, Statement

_MARKS = {"met": "ok  ", "failed": "FAIL", "waiting": "wait", "untried": "-   "}
_MARGIN = " " * 12


def lines(explanation: Explanation) -> Iterator[str]:
    yield explanation.summary
    for account in [*explanation.results, *explanation.misses]:
        yield ""
        yield from _account(account)
    if sum(reason.count for reason in explanation.reasons) > len(explanation.misses):
        yield ""
        yield "Where the misses went wrong:"
        for reason in explanation.reasons:
            verb = "waiting for" if reason.status == "waiting" else "failed"
            yield f"{reason.count:>7,} {verb} line {reason.line}: {reason.statement}"
    yield from ([""] if explanation.notes else [])
    yield from (f"note: {note}" for note in explanation.notes)


def _account(account: Account) -> Iterator[str]:
    yield f"{account.summary}  ({account.file})"
    for statement in account.statements:
        yield from _statement(statement)


def _statement(row: Statement) -> Iterator[str]:
    yield f"  {_MARKS[row.status]}{row.line:>4}  {row.statement}"
    if row.detail:
        yield f"{_MARGIN}  {row.detail}"
    for cited in row.events:
        yield f"{_MARGIN}  {'nearly: ' * (cited.role == 'near')}{cited.text}"
    for reason in row.because:
        yield from (f"{_MARGIN}  | {line}".rstrip() for line in lines(reason))
