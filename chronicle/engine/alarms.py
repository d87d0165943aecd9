"""Which stages have to run: those that events have stirred, and those whose alarms have rung."""

from heapq import heappush

from chronicle.engine.agenda import Agenda


class Inbox:
    """Puts a stage's rank on the heap of those that have to run."""

    def __init__(self, rank: int, ready: list[int]) -> None:
        self.rank = rank
        self.ready = ready
        self.stirred = False
        self.closed = False
        self.deadline = Alarm(self)  # something can be decided
        self.tidying = Alarm(self)  # its buffers can be emptied

    def stir(self) -> None:
        if not self.stirred:
            self.stirred = True
            heappush(self.ready, self.rank)


class Alarm:
    """It only ever comes forward. Should the work move back, the stage just runs once in vain."""

    def __init__(self, inbox: Inbox) -> None:
        self.inbox = inbox
        self.armed = False
        self.due = 0

    def arm(self, due: int, alarms: Agenda[Alarm]) -> None:
        if not self.armed or due < self.due:
            self.armed, self.due = True, due
            alarms.add(due, self)


def ring(alarms: Agenda[Alarm], watermark: int) -> None:
    while alarms.has_before(watermark + 1):
        due, alarm = alarms.first(), alarms.pop()
        if alarm.armed and alarm.due == due:
            alarm.armed = False
            alarm.inbox.stir()
