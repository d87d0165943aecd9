"""Uploading, listing and removing rule files."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Any, Final

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import PlainTextResponse
from msgspec import Raw
from pydantic import Field

from chronicle.events.time import INFINITY, to_number

from ...core.changes import ChangeResult, conflicts, described, runnable
from ...core.rulebook import Rulebook
from ...refusal import Refusal
from ...running import Service
from ...settings import MAX_BODY, MAX_RECOGNITIONS_ANSWERED
from ...store.definitions import Edits
from .. import schemas
from ..answers import Running, answer, body_of, described_as
from ..bodies import Body, refuse_if_ruleless, rule_file
from ..bundles import rule_files_in

router = APIRouter(tags=["chronicles"])

_LONGEST_NAME: Final = 200
_NO_FILE: Final = described_as(NOT_FOUND="There is no such file.")
_CHANGED: Final = described_as(PRECONDITION_FAILED="The file is not as `If-Match` or `If-None-Match` says.")


class UploadQuery(schemas.Parameters):
    backfill: bool | None = Field(
        None,
        description="Whether the changed rules also announce what they find in the stored history. "
        "By default only rules with a new name do, and only while the stream is history.",
    )


class FileQuery(UploadQuery):
    strict: bool = Field(
        False,
        description="Refuse to drop a rule that another file reads, or to take a name that another has.",
    )


class Precondition:
    """What a client believes of a file. Without the headers, nothing."""

    def __init__(
        self,
        if_match: Annotated[str | None, Header(description="The file's ETag, as it was read.")] = None,
        if_none_match: Annotated[str | None, Header(description="`*`, if the file must be new.")] = None,
    ) -> None:
        self._if_match, self._if_none_match = if_match, if_none_match

    def check(self, rulebook: Rulebook, file: str) -> None:
        text = rulebook.as_written(file)

        def fits(header: str) -> bool:
            # A proxy that compresses answers makes their tags weak.
            tags = {one.strip().removeprefix("W/") for one in header.split(",")}
            return text is not None and not tags.isdisjoint({"*", _etag(text)})

        if self._if_match is not None and not fits(self._if_match):
            raise Refusal(
                412, f"{file} has been {'removed' if text is None else 'changed'} since it was read"
            )
        if self._if_none_match is not None and fits(self._if_none_match):
            raise Refusal(412, f"there is a file {file} already")


Believed = Annotated[Precondition, Depends()]


class BundleQuery(UploadQuery):
    folder: str | None = Field(
        None, description="Put the files in this folder, and remove those of it that the upload lacks."
    )


@router.put(
    "/chronicles/{file:path}",
    response_model=schemas.Upload,
    responses={201: {"model": schemas.Upload, "description": "A new file."}}
    | _CHANGED
    | described_as(CONFLICT="It conflicts with another file."),
    openapi_extra=body_of("text/plain"),
)
async def upload_rules(
    file: str, query: Annotated[FileQuery, Query()], believed: Believed, request: Request, service: Running
) -> Response:
    """Install or replace a rule file; a .yml file is Sigma. If it does not compile, the old version stays."""
    name = file_named(file, service)
    text = await rule_file(request)
    refuse_if_ruleless(text)

    def check(before: Rulebook, after: Rulebook) -> None:
        believed.check(before, name)
        if query.strict:
            runnable(after, service.settings)
            if found := conflicts(before, after, name):
                raise Refusal(409, "; ".join(found), conflicts=found)

    done = await service.install({("rules", name): text}, query.backfill, check)
    body = _files([name], done.after, service)[0] | await _outcome(done, service)
    return answer(body, 200 if name in done.before.files else 201, {"ETag": _etag(text)})


@router.post(
    "/chronicles",
    response_model=schemas.Uploads,
    openapi_extra=body_of("application/zip", "application/x-tar", "multipart/form-data"),
)
async def upload_many(query: Annotated[BundleQuery, Query()], request: Request, service: Running) -> Response:
    """Install or replace many rule files, as one change."""
    async with Body(request, MAX_BODY) as data:
        texts = await asyncio.to_thread(rule_files_in, data, request.headers.get("content-type", ""))
    prefix = f"{query.folder.rstrip('/')}/" if query.folder else ""
    files = {file_named(prefix + name, service): text for name, text in sorted(texts.items())}
    replaced = [name for name in service.writer.status.rulebook.files if prefix and name.startswith(prefix)]
    edits: Edits = {("rules", name): files.get(name) for name in [*replaced, *files]}
    done = await service.install(edits, query.backfill)
    body = {
        "files": _files(files, done.after, service),
        "removed": [one for one in replaced if one not in files],
    }
    return answer(body | await _outcome(done, service))


@router.get("/chronicles", response_model=schemas.RuleFiles)
async def list_rules(_: schemas.NoParameters, service: Running) -> Response:
    """The rule files, and all their chronicles."""
    rulebook = service.writer.status.rulebook
    files = _files(rulebook.files, rulebook, service)
    return answer({"files": files, "chronicles": [each for file in files for each in file["chronicles"]]})


@router.get("/chronicles/{file:path}", response_class=PlainTextResponse, responses=_NO_FILE)
async def read_rules(_: schemas.NoParameters, file: str, service: Running) -> Response:
    """A rule file's text."""
    text = service.writer.status.rulebook.as_written(file_named(file, service))
    if text is None:
        raise Refusal(404, f"there is no rule file {file!r}")
    return PlainTextResponse(text, headers={"X-Content-Type-Options": "nosniff", "ETag": _etag(text)})


@router.delete(
    "/chronicles/{file:path}",
    status_code=204,
    responses=_NO_FILE | _CHANGED | described_as(CONFLICT="Another file needs it."),
)
async def remove_rules(_: schemas.NoParameters, file: str, believed: Believed, service: Running) -> None:
    """Remove a rule file. What it announced stays."""
    name = file_named(file, service)
    await service.remove("rules", name, lambda before: believed.check(before, name))


def file_named(file: str, service: Service) -> str:
    """`pumps` and `pumps.crs` are one file; as two, their chronicles would be alternatives."""
    if not file.isprintable() or len(file) > _LONGEST_NAME or {"", ".", ".."} & set(file.split("/")):
        raise Refusal(422, f"a file's name is up to {_LONGEST_NAME} printable characters, such as pumps.crs")
    twin = file.removesuffix(".crs") if file.endswith(".crs") else f"{file}.crs"
    return twin if twin in service.writer.status.rulebook.files else file


def _etag(text: str) -> str:
    return f'"{hashlib.sha256(text.encode()).hexdigest()[:32]}"'


async def _outcome(done: ChangeResult, service: Service) -> dict[str, Any]:
    count, first = await service.query(
        lambda store: store.output.recognized_by(done.spaces, done.announced, MAX_RECOGNITIONS_ANSWERED)
    )
    watermark = service.format_time(service.writer.status.watermark)
    return {"recognized": count, "recognitions": [Raw(one.record) for one in first], "watermark": watermark}


def _files(names: Iterable[str], rulebook: Rulebook, service: Service) -> list[dict[str, Any]]:
    def duration(nanoseconds: int) -> int | float | None:
        return to_number(nanoseconds, service.settings.unit) if nanoseconds < INFINITY // 2 else None

    rules, suspended = rulebook.rules, service.writer.status.suspended
    chronicles, states = defaultdict(list), defaultdict(list)
    for chronicle in rules.chronicles:
        chronicles[chronicle.file].append(
            {
                "name": chronicle.name,
                "file": chronicle.file,
                "horizon": duration(chronicle.horizon),
                "delay": duration(chronicle.delay),
                "suspended": suspended.get(chronicle.name),
                "private": chronicle.private,
            }
        )
    private = {rule.name for rule in rules.ordered if rule.private}
    for state in rules.states:
        states[state.file].append(state.name)
    return [
        {
            "file": name,
            "chronicles": chronicles[name],
            "states": states[name],
            "off": sorted(rulebook.off & own),
            "private": sorted(private & own),
            "warnings": [described(warning) for warning in rulebook.warnings(name)],
        }
        for name in names
        for own in [{*states[name], *(one["name"] for one in chronicles[name])}]
    ]
