"""Signatures, as in Standard Webhooks."""

import base64
import hmac
import time

_PREFIX = "whsec_"


def base64_key(secret: str) -> bytes | None:
    """The key as the Standard Webhooks libraries read it: in base64, with or without `whsec_`."""
    digits = secret.removeprefix(_PREFIX).strip().rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True) or None
    except ValueError:
        return None


def signing_key(secret: str) -> bytes:
    """A secret that is not base64 is its own key. Raises ValueError."""
    if key := base64_key(secret):
        return key
    if secret.startswith(_PREFIX):
        raise ValueError("--webhook-secret starts with whsec_, so the rest must be a key in base64")
    return secret.encode()


def headers(key: bytes, id: str, body: bytes) -> dict[str, str]:
    """With an empty key, nothing is signed."""
    now = str(int(time.time()))
    fields = {"webhook-id": id, "webhook-timestamp": now}
    if key:
        signature = hmac.digest(key, f"{id}.{now}.".encode() + body, "sha256")
        fields["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
    return fields
