"""The handshake in which a sender of CloudEvents asks whether it may post."""

from fastapi import APIRouter, Request, Response

router = APIRouter()


@router.options("/events", include_in_schema=False)
async def allow_delivery(request: Request) -> Response:
    """Whoever has passed the guard may post, at any rate."""
    headers = {"Allow": "OPTIONS, POST"}
    if origin := request.headers.get("webhook-request-origin"):
        headers |= {"WebHook-Allowed-Origin": origin, "WebHook-Allowed-Rate": "*"}
    return Response(headers=headers)
