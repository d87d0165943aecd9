"""The console's files, and the check that its editor makes while the user types."""

import asyncio
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Final

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from chronicle.pictures.network import diagram

from ...core.changes import described, runnable
from ...core.rulebook import Rulebook
from ...core.translation import as_uploaded
from ...refusal import Refusal
from ...settings import ServiceSettings
from .. import schemas
from ..answers import Running, answer, body_of
from ..bodies import rule_file
from .chronicles import file_named

router = APIRouter(tags=["console"])

_FOLDER: Final = Path(__file__).parents[2] / "console"
_MEDIA_TYPES: Final = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY: Final = [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # so no text can ever be parsed as markup
]
_HEADERS: Final = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
_MOST_DRAWN: Final = 50  # rules of one file

_checking = asyncio.Lock()


@router.get("/", include_in_schema=False)
async def console_page() -> Response:
    return await console_file("index.html")


@router.get("/console/{name:path}", include_in_schema=False)
async def console_file(name: str) -> Response:
    """These hold no data, so they need no token."""
    if (content := _files().get(name)) is None:
        raise Refusal(404, f"the console has no file {name!r}")
    return Response(content, headers=_HEADERS, media_type=_MEDIA_TYPES[Path(name).suffix])


@cache
def _files() -> dict[str, bytes]:
    paths = [path for path in _FOLDER.rglob("*") if path.suffix in _MEDIA_TYPES]
    return {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in paths}


class CheckQuery(schemas.Parameters):
    file: str = Field("check", description="The installed file that the body would replace, if any.")


class CheckedRules(BaseModel):
    warnings: list[schemas.Diagnostic]
    diagram: str = Field(description="The tightened networks, as SVG.")


@router.post("/checks", response_model=CheckedRules, openapi_extra=body_of("text/plain"))
async def check_rules(query: Annotated[CheckQuery, Query()], request: Request, service: Running) -> Response:
    """Compile a rule file beside the installed ones, as an upload would. Nothing is installed."""
    file = file_named(query.file, service)
    text, installed = await rule_file(request), service.writer.status.rulebook
    async with _checking:
        return answer(await asyncio.to_thread(_checked, installed, file, text, service.settings))


def _checked(installed: Rulebook, file: str, text: str, settings: ServiceSettings) -> dict[str, Any]:
    rulebook = installed.edited(as_uploaded(installed, {("rules", file): text}))
    rules = runnable(rulebook, settings)
    own = sorted((rule for rule in rules.ordered if rule.file == file), key=lambda rule: rule.place.start)
    return {
        "warnings": [described(warning) for warning in rulebook.warnings(file)],
        "diagram": diagram(own[:_MOST_DRAWN], rules.unit),
    }
