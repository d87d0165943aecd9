"""The installed rules, one by one: what each is, and switching it off and on."""

from typing import Any, Final, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

import chronicle
from chronicle.compiler import model as m
from chronicle.explain.question import variables_of

from ...core.rulebook import meta_of
from .. import schemas
from ..answers import Running, answer, described_as

router = APIRouter(tags=["rules"])

_NO_RULE: Final = described_as(NOT_FOUND="There is no such rule.")


class Rule(BaseModel):
    name: str
    kind: Literal["chronicle", "state"]
    file: str = Field(description="That of its first declaration.")
    line: int | None = Field(description="It is null in a Sigma file.")
    private: bool
    off: bool
    variables: list[str] = Field(description="Those that `GET /explain` can be asked about.")
    types: list[str] | None = Field(
        description="Those of the input events that it reads, also through other rules; null if any will do."
    )
    meta: schemas.Record | None = Field(description="As written.")


class Rules(BaseModel):
    rules: list[Rule]


@router.get("/rules", response_model=Rules)
async def describe_rules(_: schemas.NoParameters, service: Running) -> Response:
    """Each chronicle and state once, by file and in the order written."""
    rulebook = service.writer.status.rulebook
    rules = rulebook.rules
    found: dict[str, dict[str, Any]] = {}
    types = _types_by_name(rules)
    for rule in sorted([*rules.chronicles, *rules.states], key=lambda rule: (rule.file, rule.place.start)):
        described = {
            "name": rule.name,
            "kind": "state" if isinstance(rule, m.State) else "chronicle",
            "file": rule.file,
            "line": None if rule.file in rulebook.sigma else rule.place.line,
            "private": rule.private,
            "off": rule.name in rulebook.off,
            "variables": [name for name in variables_of(rule) if "#" not in name],
            "types": types[rule.name],
            "meta": meta_of(rule),
        }
        found.setdefault(rule.name, described)
    return answer({"rules": list(found.values())})


def _types_by_name(rules: chronicle.Rules) -> dict[str, list[str] | None]:
    """Of all alternatives together."""
    found: dict[str, list[str] | None] = {}
    for rule, own in rules.awaited.items():
        known = found.get(rule.name, [])
        found[rule.name] = None if own is None or known is None else sorted(own.union(known))
    return found


@router.post(
    "/rules/{name}/off", status_code=204, responses=_NO_RULE | described_as(CONFLICT="It is private.")
)
async def switch_rule_off(_: schemas.NoParameters, name: str, service: Running) -> None:
    """Stop a chronicle or a state until it is switched on, also across restarts. Its open intervals end."""
    await service.switch(name, off=True)


@router.post("/rules/{name}/on", status_code=204, responses=_NO_RULE)
async def switch_rule_on(_: schemas.NoParameters, name: str, service: Running) -> None:
    """Have it announce again, from now on."""
    await service.switch(name, off=False)
