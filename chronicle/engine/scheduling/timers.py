"""Which stages have to run: those that have new entries, and those whose timers have fired."""

from heapq import heappush

from chronicle.engine.scheduling.stopwatch import Sampler
from chronicle.engine.scheduling.timer_queue import TimerQueue


class Inbox:
    """Puts a stage's rank on the heap of those that have to run."""

    def __init__(self, rank: int, ready: list[int]) -> None:
        self.rank = rank
        self.ready = ready
        self.name = ""  # of the rule
        self.sampler = Sampler()
        self.scheduled = False
        self.closed = False
        self.deadline = Timer(self)  # something can be decided
        self.tidying = Timer(self)  # its buffers can be emptied

    def schedule(self) -> None:
        if not self.scheduled:
            self.scheduled = True
            heappush(self.ready, self.rank)


class Timer:
    """Its time can only be made earlier. If the work turns out to be due later, the stage runs once for nothing."""

    def __init__(self, inbox: Inbox) -> None:
        self.inbox = inbox
        self.armed = False
        self.due = 0

    def arm(self, due: int, timers: TimerQueue[Timer]) -> None:
        if not self.armed or due < self.due:
            self.armed, self.due = True, due
            timers.add(due, self)


def fire(timers: TimerQueue[Timer], watermark: int) -> None:
    while timers.has_before(watermark + 1):
        due, timer = timers.first(), timers.pop()
        if timer.armed and timer.due == due:
            timer.armed = False
            timer.inbox.schedule()
