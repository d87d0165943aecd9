"""Takes the rule files out of an upload of many: a zip or tar archive, or a multipart form."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from email import message_from_bytes
from functools import partial
from pathlib import PurePosixPath

from chronicle.loading import RULE_SUFFIXES, is_listed, without_other_yaml

from ..refusal import Refusal
from ..settings import MAX_BODY, MAX_BUNDLED_FILES, MEGABYTE

# A file's name, its size, and what reads it.
type _Member = tuple[str, int, Callable[[], bytes]]


def rule_files_in(data: bytes, content_type: str) -> dict[str, str]:
    """Their texts, by name. As in a folder, other files are passed over. Nothing is written to disk."""
    files: dict[PurePosixPath, bytes] = {}
    total = 0
    try:
        for count, (name, size, read) in enumerate(_members(data, content_type), 1):
            path = PurePosixPath(name)
            if count > MAX_BUNDLED_FILES:
                raise Refusal(413, f"the body holds over {MAX_BUNDLED_FILES:,} files; send it in parts")
            if not (
                path.name and is_listed(tuple(part for part in path.parts if part != ".."), RULE_SUFFIXES)
            ):
                continue
            if (total := total + size) > MAX_BODY:
                raise Refusal(413, f"the rule files are over {MAX_BODY // MEGABYTE} MB; send them in parts")
            if path in files:
                raise Refusal(422, f"two files have the name {name!r}")
            files[path] = read()
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise Refusal(422, f"send a zip or tar archive, or a multipart form ({error})") from None
    if texts := without_other_yaml(files):
        return {str(path): text for path, text in texts.items()}
    raise Refusal(422, "the body holds no .crs file and no Sigma rule")


def _members(data: bytes, content_type: str) -> Iterator[_Member]:
    if content_type.lower().startswith("multipart/"):
        form = message_from_bytes(b"Content-Type: %b\r\n\r\n%b" % (content_type.encode("latin-1"), data))
        if form.defects:
            raise ValueError("the form is damaged or cut short")
        for part in form.walk():
            if isinstance(content := part.get_payload(decode=True), bytes):
                yield part.get_filename(""), len(content), partial(bytes, content)
    elif data.startswith(b"PK\3\4"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        for entry in archive.infolist():
            if not entry.is_dir():
                yield entry.filename, entry.file_size, partial(_unzipped, archive, entry)
    else:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tape:
            for member in tape:
                if member.isfile() and (file := tape.extractfile(member)):
                    yield member.name, member.size, file.read


def _unzipped(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """Other methods cannot stop at the size that the entry claims."""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{entry.filename} is not compressed with deflate")
    with archive.open(entry) as file:
        return file.read(entry.file_size)
