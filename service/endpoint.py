"""What sources and routes share: an address, credentials and TLS."""

import re
import ssl
from collections.abc import Iterable
from pathlib import Path
from typing import Final, Self
from urllib.parse import SplitResult, unquote, urlsplit

from msgspec import Struct, ValidationError, convert

from .configuration import Configuration, ConfigurationError, Table, refuse_unknown

_FILES: Final = ("ca_file", "cert_file", "key_file")


class Endpoint(Struct, kw_only=True):
    url: str
    username: str | None = None
    password: str | None = None
    tls: bool = False
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None

    @classmethod
    def of(cls, table: Table, configuration: Configuration) -> Self:
        """Raises ConfigurationError."""
        refuse_unknown(table, cls.__struct_fields__)
        if "url" not in table:
            raise ConfigurationError("it needs a url")
        try:
            endpoint = convert(table, cls, strict=False)
        except ValidationError as error:
            raise ConfigurationError(str(error).replace("`$.", "`")) from None
        for name in _FILES:
            if given := getattr(endpoint, name):
                setattr(endpoint, name, path := configuration.located(given))
                if not Path(path).is_file():
                    raise ConfigurationError(f"{name}: there is no file {path}")
        if endpoint.key_file and not endpoint.cert_file:
            raise ConfigurationError("key_file needs a cert_file")
        if endpoint.ca_file or endpoint.cert_file:
            endpoint.tls_context()
        return endpoint

    @property
    def parts(self) -> SplitResult:
        """A `#` belongs to the path, where MQTT has it as a wildcard."""
        try:
            return urlsplit(self.url, allow_fragments=False)
        except ValueError:
            raise ConfigurationError("the url cannot be read") from None

    @property
    def scheme(self) -> str:
        return self.parts.scheme

    @property
    def host(self) -> str:
        """With its port, and without credentials."""
        return self.parts.netloc.rpartition("@")[2]

    @property
    def credentials(self) -> tuple[str | None, str | None]:
        user, password = (part and unquote(part) for part in (self.parts.username, self.parts.password))
        return self.username or user or None, self.password or password or None

    @property
    def target(self) -> str:
        """The topic or subject."""
        if self.parts.query:
            raise ConfigurationError("the url takes nothing after a ?; give each setting a line of its own")
        return unquote(self.parts.path.removeprefix("/"))

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file or self.scheme == "mqtts")

    def address(self, default_port: int) -> tuple[str, int]:
        try:
            return self.parts.hostname or "127.0.0.1", self.parts.port or default_port
        except ValueError:
            raise ConfigurationError("the url's port is a number up to 65535") from None

    def tls_context(self, purpose: ssl.Purpose = ssl.Purpose.SERVER_AUTH) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(purpose, cafile=self.ca_file)
            if self.cert_file:
                # Without a password, OpenSSL would ask for one at the terminal.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            raise ConfigurationError(f"ca_file, cert_file and key_file must be plain PEM: {error}") from None
        return context

    def without_secrets(self, text: str, more: Iterable[str] = ()) -> str:
        secrets = {self.credentials[1] or "", self.parts.password or "", *more} - {"", "/"}
        longest_first = sorted(secrets, key=len, reverse=True)
        return re.sub("|".join(map(re.escape, longest_first)), "***", text) if secrets else text
