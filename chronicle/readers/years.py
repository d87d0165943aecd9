"""Gives a year to the dates of a log that has none."""

from calendar import isleap
from datetime import UTC, datetime, timedelta

# A month and a day.
Day = tuple[int, int]

# A date may lie this many months before the one above it, as when rotated logs are joined newest first.
_MONTHS_BACK = 3
# A sender's zone and a fast clock may put its date this far ahead.
_AHEAD = timedelta(days=2)


class Years:
    """Follows the dates of one log, or of several in turn, so that January after December is in the next year."""

    def __init__(self) -> None:
        # The latest date's month, counted from the year 0.
        self._month: int | None = None

    def begin(self, days: list[Day], given: int | None) -> str | None:
        """Start a file whose first dates are `days`. Gives a note if the year is a guess.

        Unless one is `given`, or the file carries on from the last, it is the latest that leaves no date in the future.
        """
        month = days[0][0] - 1
        if self._month is not None and (given or (month - self._month + 2) % 12 <= 4):
            return None
        self._month = 12 * (given or 0) + month
        if given:
            return None
        now = datetime.now(UTC)
        dates = [(year, *day) for year, day in zip(self.of(days), days, strict=True)]
        last = max(dates)
        year = (now + _AHEAD).year - last[0] - (last[1:] > (now + _AHEAD).timetuple()[1:3])
        leap_year = next((one[0] for one in dates if one[1:] == (2, 29)), None)
        while leap_year is not None and not isleap(year + leap_year):
            year -= 1
        self._month = 12 * year + month
        if (year, *days[0]) >= (now - _AHEAD).timetuple()[:3]:
            return None
        return f"the dates have no year, so the first was put in {year}; name another with --year"

    def of(self, days: list[Day]) -> list[int]:
        assert self._month is not None
        latest, years = self._month, []
        for month, _ in days:
            latest += (month - 1 - latest + _MONTHS_BACK) % 12 - _MONTHS_BACK
            years.append(latest // 12)
        self._month = latest
        return years
