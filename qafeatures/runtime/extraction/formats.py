"""Opens a file, unpacks it if it is gzipped, and hands it to the parser of its format."""

import codecs
import gzip
import io
import re
import zlib
from pathlib import Path

from qafeatures.runtime.extraction.document import Document, Unreadable

#: Counted after decompression.
MAX_BYTES = 100 * 2**20
#: The distributions whose versions may change a file's text.
LIBRARIES = ("liteparse", "markdown-it-py", "pypdfium2", "pyspellchecker", "striprtf", "turbohtml")

_SUFFIXES = re.compile(r"(\.[A-Za-z]+){1,2}$")  # "MPL-2.0" has none
_FORMAT_BY_SUFFIX = {
    ".pdf": "pdf",
    **dict.fromkeys((".docx", ".docm", ".dotx"), "word"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
}
_FORMAT_BY_FIRST_BYTES = {b"%PDF-": "pdf", b"{\\rtf": "rtf"}
_UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
#: The container of a Word file that has a password, and of the old .doc format.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_LOCKED = "locked by a password, so save a copy without one"


def read_file(path: Path) -> Document:
    """The document in a file. Raises `Unreadable` if it gives no text."""
    try:
        with path.open("rb") as file:
            return read_document(path.name, file)
    except OSError as error:
        raise Unreadable(str(error.strerror).lower()) from None


def read_document(name: str, file: io.BufferedReader) -> Document:
    """The document in an open file.

    Args:
        name: The file's name. Its suffix tells the format, unless the first bytes do.
        file: Its content, which may be gzipped.

    Raises:
        Unreadable: If it gives no text.
    """
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    kind, content = _unpack(file, _FORMAT_BY_SUFFIX.get(suffix, "text"))
    try:
        document = _parse(kind, content)
    except (Unreadable, ImportError):
        raise
    except UnicodeDecodeError:
        raise Unreadable("not UTF-8 text, so save it as UTF-8") from None
    except Exception as error:  # the parsers' errors have no other base
        cause = _LOCKED if "password" in str(error) else f"damaged ({str(error)[:100]})"
        raise Unreadable(cause) from None
    if document.text.strip():
        return document
    if kind == "pdf":
        raise Unreadable("no text, so if it is a scan, run OCR")
    if document.warning:
        raise Unreadable(f"no text, and {document.warning}")
    raise Unreadable("no text that shows without a script" if kind == "html" else "empty")


def title_of(name: str) -> str:
    """A file's name without its suffixes."""
    return _SUFFIXES.sub("", name).encode(errors="replace").decode()


def _unpack(file: io.BufferedReader, kind: str) -> tuple[str, bytes]:
    """The file's format and content. One that is not a document is refused by its first bytes."""
    stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    try:
        head = stream.read(4096)
        kind = _FORMAT_BY_FIRST_BYTES.get(head[:5], kind)
        if not head:
            raise Unreadable("empty")
        if kind == "word" and head.startswith(_COMPOUND_FILE):
            raise Unreadable("locked by a password or in the old .doc format, so save it anew")
        is_binary = b"\0" in head and not head.startswith(_UTF16_MARKS)
        if is_binary and kind in ("text", "markdown", "html"):
            raise Unreadable("not UTF-8 text, PDF, Word (.docx), RTF or HTML")
        content = bytearray(head)
        while more := stream.read(2**16):
            content += more
            if len(content) > MAX_BYTES:
                raise Unreadable(f"over the limit of {MAX_BYTES >> 20} MiB")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Unreadable("a damaged gzip file") from None
    return kind, bytes(content)


def _parse(kind: str, content: bytes) -> Document:
    """Each format's libraries are imported only once a file needs them."""
    if kind == "pdf":
        from qafeatures.runtime.extraction.pdf import read_pdf

        return read_pdf(content)
    if kind == "html":
        from qafeatures.runtime.extraction.html import read_html

        return read_html(content)
    if kind in ("word", "rtf"):
        from qafeatures.runtime.extraction.word import read_rtf, read_word

        return read_word(content, MAX_BYTES) if kind == "word" else read_rtf(content)
    text = content.decode("utf-16" if content.startswith(_UTF16_MARKS) else "utf-8-sig")
    if kind == "markdown":
        from qafeatures.runtime.extraction.html import read_markdown

        return read_markdown(text)
    return Document(text)
