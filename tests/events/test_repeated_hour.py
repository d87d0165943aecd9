import pytest

from chronicle.events.repeated_hour import RepeatedHour
from chronicle.events.time import DURATIONS


@pytest.mark.parametrize(
    ("minutes", "doubted"),
    [([100, 130, 140, 170, 130, 140, 170, 190], False), ([100, 140, 130, 170, 130, 140, 170, 190], True)],
)
@pytest.mark.parametrize("direction", [1, -1])
def test_rows_out_of_order_in_the_repeated_hour_get_a_note(minutes, doubted, direction):
    hour = RepeatedHour()
    for minute in [90, *minutes, 200][::direction]:
        overlap = DURATIONS["h"] if 120 <= minute < 180 else 0
        hour.resolve((minute + 60 * (minute >= 180)) * DURATIONS["min"], overlap)
    assert ["out of order" in note for note in hour.notes()] == [True] * doubted
