"""What uncertain events add to an explanation.

The engine then gives every recognition that is possible, however improbable. Statements are tried as if all
events had happened, so one that fails in a recognition is only in doubt.
"""

from chronicle.engine import Recognition, Result, Uncertainty
from chronicle.explain.answer import Account, Statement
from chronicle.explain.question import Question

NOTE = "events are uncertain; each statement is told as if all of them had happened"


def is_improbable(result: Result, uncertainty: Uncertainty | None) -> bool:
    return uncertainty is not None and (result.probability or 0) < uncertainty.threshold


def in_doubt(rows: list[Statement]) -> list[Statement]:
    """The statements of a possible recognition."""
    for row in rows:
        if row.status != "met":
            row.status, row.detail = "met", "in doubt" + (f": {row.detail}" if row.detail else "")
    return rows


def nearest(improbable: list[Recognition], question: Question) -> list[Recognition]:
    """Those nearest to the time asked about, and then the most probable."""
    at = question.at

    def rank(one: Recognition) -> tuple[int, float]:
        return 0 if at is None else max(0, one.began - at, at - one.instant), -(one.probability or 0)

    return sorted(improbable, key=rank)[: question.limit]


def dropped(account: Account, uncertainty: Uncertainty) -> Account:
    """Turn the account of a recognition below the threshold into that of a miss."""
    account.outcome, below = "dropped", f"below the threshold of {uncertainty.threshold:g}"
    account.summary = f"Missed{account.summary.removeprefix('Recognized')}, {below}"
    return account


def with_probability(probability: float | None) -> str:
    return "" if probability is None else f", with probability {probability:g}"
