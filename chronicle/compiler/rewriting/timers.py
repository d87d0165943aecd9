"""`for`, `until`, totals and counts of keys, each as blocks that are written in the rule language.

In a template, SELF is the state that it defines. The other capitals are states that are given.
"""

from string import Template

from chronicle.compiler.rewriting.hidden import HiddenStates
from chronicle.language import syntax as s
from chronicle.language.diagnostics import Place

_FOR = """state SELF {
  initiated  { event(F:(false, true), T)  noevent(F:(true, false), (after T, through T + D $of)) }
  terminated { event(F:(true, false), T) }
}"""

# START is "F and not G", and STOP is G, or else the opposite of G.
_UNTIL = """state SELF {{
  initiated  {{ event(START:(false, true), T) }}
  terminated {{ event(STOP:{change}, T) }}
}}"""

# RUN is "F and G". From the end of its first stretch on, this is the time that is left.
_LEFT = """state SELF:?left {
  initiated  { event(RUN, (S, E))  hold(SELF:false, before E)  let ?left = D - $spent }
  initiated  { event(RUN, (S, E))  hold(SELF:?old where ?old != false, before E)  let ?left = ?old - $spent }
  terminated { event(G:(true, false), T) }
}"""
_TOTAL = """state SELF {
  initiated { event(RUN:(false, true), T)  hold(LEFT:false, T)  noevent(RUN:(true, false), (after T, T + D $of)) }
  initiated {
    event(RESUMED:(false, ?left), T)  0 <= ?left <= D
    noevent(RUN:(true, false), (after T, T + ?left $of))
  }
  terminated { event(G:(true, false), T) }
}"""
_RESUMED = "state SELF:?left = RUN and LEFT:?left"

# MEMBER is read for the key that has changed, and ANY for all keys.
_COUNT_BLOCK = """initiated {{
  event(MEMBER:(*, *), T)  hold(SELF:{old}, before T)
  let ?keys = {start} + count(ANY:(false, true), (T, through T)) - count(ANY:(true, false), (T, through T))
}}"""
_COUNT = "state SELF:?keys {{ {} {} }}".format(
    _COUNT_BLOCK.format(old="false", start="0"),
    _COUNT_BLOCK.format(old="?old where ?old != false", start="?old"),
)


def lasting(hidden: HiddenStates, place: Place, keys: list[str], held: s.Side, duration: s.Node) -> s.Side:
    state, term = hidden.new(place, keys)
    state.timer = s.Timer(place, "for", [held], duration)
    hidden.define(state, Template(_FOR).substitute(of=""), {"F": held, "D": duration})
    return term


def latched(hidden: HiddenStates, timer: s.Timer, keys: list[str], start: s.Side, opposite: bool) -> s.Side:
    state, term = hidden.new(timer.place, keys)
    state.timer = timer
    template = _UNTIL.format(change="(true, false)" if opposite else "(false, true)")
    hidden.define(state, template, {"START": start, "STOP": timer.operands[1]})
    return term


def total(hidden: HiddenStates, timer: s.Timer, keys: list[str]) -> s.Side:
    place, (run, stretch) = timer.place, timer.operands
    assert timer.duration
    names: dict[str, s.Node] = {"F": run, "RUN": run, "G": stretch, "D": timer.duration}
    words = {"spent": "(E - S)", "of": ""}
    if calendar := timer.calendar:
        words = {"spent": "duration(HOURS, (S, E))", "of": "of CALENDAR"}
        names |= {"HOURS": s.Side(calendar.place, [calendar.text], []), "CALENDAR": calendar}
    # A clock that only the calendar can pause needs no memory.
    parts = [("", _FOR)] if run is stretch else [("LEFT", _LEFT), ("RESUMED", _RESUMED), ("", _TOTAL)]
    for name, template in parts:
        state, term = hidden.new(place, keys)
        hidden.define(state, Template(template).substitute(words), names | {"SELF": term})
        names[name] = term
    state.timer = timer
    return term


def counted(hidden: HiddenStates, place: Place, keys: list[str], member: s.Side) -> s.Side:
    """A state whose value is for how many values of its other arguments `member` holds."""
    state, term = hidden.new(place, keys)
    arguments = [
        one if getattr(one.term, "name", None) in keys else s.Argument(place, None, s.Anything(place))
        for one in member.arguments
    ]
    hidden.define(
        state, _COUNT, {"SELF": term, "MEMBER": member, "ANY": s.Side(place, member.path, arguments)}
    )
    return term
