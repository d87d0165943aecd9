"""Uploading, listing and removing rule files, and switching their rules off and on."""

from typing import Annotated, Any, Final

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from msgspec import Raw
from pydantic import Field

from chronicle.events.time import INFINITY, to_number

from ...core.changes import described
from ...core.rulebook import Rulebook
from ...refusal import Refusal
from ...running import Service
from ...settings import MAX_RECOGNITIONS_ANSWERED
from .. import schemas
from ..answers import Running, answer, body_of, described_as
from ..bodies import refuse_if_ruleless, rule_file

router = APIRouter(tags=["chronicles"])

_LONGEST_NAME: Final = 200
_NO_FILE: Final = described_as(NOT_FOUND="There is no such file.")
_NO_RULE: Final = described_as(NOT_FOUND="There is no such rule.")


class UploadQuery(schemas.Parameters):
    backfill: bool | None = Field(
        None,
        description="Whether the changed rules also announce what they find in the stored history. "
        "By default only rules with a new name do, and only while the stream is history.",
    )


@router.put(
    "/chronicles/{file:path}",
    response_model=schemas.Upload,
    responses={201: {"model": schemas.Upload, "description": "A new file."}},
    openapi_extra=body_of("text/plain"),
)
async def upload_rules(
    file: str, query: Annotated[UploadQuery, Query()], request: Request, service: Running
) -> Response:
    """Install or replace a rule file. If it does not compile, the old version stays."""
    name = file_named(file, service)
    text = await rule_file(request)
    refuse_if_ruleless(text)
    done = await service.install({("rules", name): text}, query.backfill)
    count, first = await service.query(
        lambda store: store.output.recognized_by(done.spaces, done.announced, MAX_RECOGNITIONS_ANSWERED)
    )
    body = _file(name, done.after, service)
    body |= {"recognized": count, "recognitions": [Raw(one.record) for one in first]}
    body["watermark"] = service.format_time(service.writer.status.watermark)
    return answer(body, 200 if name in done.before.files else 201)


@router.get("/chronicles", response_model=schemas.RuleFiles)
async def list_rules(service: Running) -> Response:
    """The rule files, and all their chronicles."""
    rulebook = service.writer.status.rulebook
    files = [_file(name, rulebook, service) for name in rulebook.files]
    return answer({"files": files, "chronicles": [each for file in files for each in file["chronicles"]]})


@router.get("/chronicles/{file:path}", response_class=PlainTextResponse, responses=_NO_FILE)
async def read_rules(file: str, service: Running) -> Response:
    """A rule file's text."""
    text = service.writer.status.rulebook.files.get(file_named(file, service))
    if text is None:
        raise Refusal(404, f"there is no rule file {file!r}")
    return PlainTextResponse(text, headers={"X-Content-Type-Options": "nosniff"})


@router.delete(
    "/chronicles/{file:path}",
    status_code=204,
    responses=_NO_FILE | described_as(CONFLICT="Another file needs it."),
)
async def remove_rules(file: str, service: Running) -> None:
    """Remove a rule file. What it announced stays."""
    name = file_named(file, service)
    await service.remove("rules", name)


@router.post("/rules/{name}/off", status_code=204, responses=_NO_RULE)
async def switch_rule_off(name: str, service: Running) -> None:
    """Stop a chronicle or a state until it is switched on, also across restarts. Its open intervals end."""
    await service.switch(name, off=True)


@router.post("/rules/{name}/on", status_code=204, responses=_NO_RULE)
async def switch_rule_on(name: str, service: Running) -> None:
    """Have it announce again, from now on."""
    await service.switch(name, off=False)


def file_named(file: str, service: Service) -> str:
    """`pumps` and `pumps.crs` are one file; as two, their chronicles would be alternatives."""
    if not file.isprintable() or len(file) > _LONGEST_NAME or {"", ".", ".."} & set(file.split("/")):
        raise Refusal(422, f"a file's name is up to {_LONGEST_NAME} printable characters, such as pumps.crs")
    twin = file.removesuffix(".crs") if file.endswith(".crs") else f"{file}.crs"
    return twin if twin in service.writer.status.rulebook.files else file


def _file(name: str, rulebook: Rulebook, service: Service) -> dict[str, Any]:
    def duration(nanoseconds: int) -> int | float | None:
        return to_number(nanoseconds, service.settings.unit) if nanoseconds < INFINITY // 2 else None

    rules, suspended = rulebook.rules, service.writer.status.suspended
    chronicles = [
        {
            "name": chronicle.name,
            "file": name,
            "horizon": duration(chronicle.horizon),
            "delay": duration(chronicle.delay),
            "suspended": suspended.get(chronicle.name),
        }
        for chronicle in rules.chronicles
        if chronicle.file == name
    ]
    return {
        "file": name,
        "chronicles": chronicles,
        "states": [state.name for state in rules.states if state.file == name],
        "off": sorted(rulebook.off & {rule.name for rule in rules.ordered if rule.file == name}),
        "warnings": [described(warning) for warning in rules.warnings if warning.file == name],
    }
