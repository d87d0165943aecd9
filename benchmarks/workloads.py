"""The three micro-benchmarks: one rule each, on three columns."""

from dataclasses import dataclass, replace

from benchmarks.streams import Stream

ABC = """chronicle {name}[?k] {{
  event(A[key=?k], T0)  event(B[key=?k], T1)  event(C[key=?k], T2)
  T0 < T1 < T2  T2 - T0 <= {window}
}}
"""
AC_WITHOUT_B = """chronicle {name}[?k] {{
  event(A[key=?k], T0)  event(C[key=?k], T1)  T1 - T0 in ]0, {window}]
  noevent(B[key=?k], (T0, T1))
}}
"""


@dataclass(frozen=True)
class Workload:
    name: str
    window: int
    stream: Stream
    negated: bool = False  # B must be absent between A and C, not present

    @property
    def rules(self) -> str:
        return (AC_WITHOUT_B if self.negated else ABC).format(name=self.name, window=self.window)

    def scaled(self, factor: float) -> Workload:
        return replace(self, stream=self.stream.sized(self.stream.events * factor))


SEQUENCE = Workload("sequence", 5000, Stream())
RARE = Workload("rare", 2000, Stream(types=tuple("ABCD"), weights=(45, 45, 0.01, 9.99), keys=100, seed=2))
ABSENCE = Workload("absence", 5000, Stream(), negated=True)
WORKLOADS = (SEQUENCE, RARE, ABSENCE)
