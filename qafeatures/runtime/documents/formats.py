"""A file's text: plain text or Markdown, PDF, Word or HTML, any of them gzipped."""

import gzip
import io
import re
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from qafeatures.runtime.documents.passages import PAGE_BREAK, Passage, cut
from qafeatures.runtime.extraction.document import Document, Unreadable

#: Counted after decompression.
MAX_BYTES = 100 * 2**20
_TOO_LARGE = f"over the limit of {MAX_BYTES >> 20} MiB"
_PDF = b"%PDF-"
_SUFFIXES = re.compile(r"(\.[A-Za-z]+){1,2}$")  # "MPL-2.0" has none
#: PDFium may not be entered by two threads, even for different files.
_ONE_PDF_AT_A_TIME = threading.Lock()


def read_file(path: Path) -> Document:
    """The document in a file. Raises `Unreadable` if it gives no text."""
    try:
        with path.open("rb") as file:
            return read_document(path.name, file)
    except OSError as error:
        raise Unreadable(str(error.strerror).lower()) from None


def read_document(name: str, file: io.BufferedReader) -> Document:
    """The document in an open file, whose format is told by `name` and by its first bytes."""
    text, paged = read_text(name, file)
    if not paged:
        return Document(text)
    return Document(text, "page", tuple(found.end() for found in re.finditer(PAGE_BREAK, text)))


def title_of(name: str) -> str:
    """A file's name without its suffixes."""
    return _SUFFIXES.sub("", name).encode(errors="replace").decode()


def read_passages(path: Path) -> Iterator[Passage]:
    return cut(str(path), read_file(path), title_of(path.name))


def read_text(name: str, file: io.BufferedReader) -> tuple[str, bool]:
    """The text, and whether it has pages, with `PAGE_BREAK` between them."""
    extract = _BY_SUFFIX.get(Path(name.lower().removesuffix(".gz")).suffix, _plain)
    content = _content(file, text_only=extract is _plain)
    extract = _pdf if content.startswith(_PDF) else extract
    try:
        text = extract(content)
    except (Unreadable, ImportError):
        raise
    except UnicodeDecodeError:
        raise Unreadable("not UTF-8 text, so save it as UTF-8") from None
    except Exception as error:  # the parsers' errors have no other base
        raise Unreadable(f"damaged or locked ({str(error)[:100]})") from None
    if not text.strip():
        raise Unreadable("empty" if extract is _plain else "no text, so if it is a scan, run OCR")
    return text, extract is _pdf


def _content(file: io.BufferedReader, text_only: bool) -> bytes:
    stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    try:
        head = stream.read(4096)
        if text_only and b"\0" in head and not head.startswith(_PDF):
            raise Unreadable("not UTF-8 text, PDF, Word (.docx) or HTML")
        content = bytearray(head)
        while more := stream.read(2**16):
            content += more
            if len(content) > MAX_BYTES:
                raise Unreadable(_TOO_LARGE)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Unreadable("a damaged gzip file") from None
    return bytes(content)


def _plain(content: bytes) -> str:
    return content.decode("utf-8-sig")


def _pdf(content: bytes) -> str:
    import pypdfium2

    with _ONE_PDF_AT_A_TIME, pypdfium2.PdfDocument(content) as document:
        pages = [page.get_textpage().get_text_bounded() for page in document]
    # PDFium marks where a hyphen broke a word at the end of a line.
    tidy = str.maketrans({"\x02": None, "\ufffe": None, "\r": None, PAGE_BREAK: " "})
    return PAGE_BREAK.join(page.translate(tidy) for page in pages)


def _word(content: bytes) -> str:
    import mammoth

    parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
    if sum(part.file_size for part in parts if "media/" not in part.filename) > MAX_BYTES:
        raise Unreadable(_TOO_LARGE)
    return mammoth.extract_raw_text(io.BytesIO(content)).value


def _html(content: bytes) -> str:
    import inscriptis

    return inscriptis.get_text(_plain(content))


_BY_SUFFIX: dict[str, Callable[[bytes], str]] = {
    ".pdf": _pdf,
    ".docx": _word,
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
}
