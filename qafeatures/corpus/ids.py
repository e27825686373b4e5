"""Question ids: checked, generated where absent, and made unique."""

import hashlib
import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from qafeatures.corpus.example import QuestionId
from qafeatures.corpus.record import Fault, quote


def parse_id(value: object) -> QuestionId:
    """The id, as a value that is safe to write as JSON or UTF-8."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, float):
        if not math.isfinite(value):  # NaN is how pandas writes "absent"
            return None
        return int(value) if value.is_integer() else value
    if value is None or (isinstance(value, int) and not isinstance(value, bool)):
        return value
    raise Fault(f"the id must be text or a number, not {quote(value)}")


def content_id(prefix: str, *texts: str) -> str:
    """A name that depends on the content alone, so it survives reordering and conversion."""
    return f"{prefix}-{hashlib.blake2b(b''.join(map(_digest, texts)), digest_size=6).hexdigest()}"


@lru_cache(maxsize=8)  # a passage comes back with each of its questions
def _digest(text: str) -> bytes:
    """The same however an editor has saved the text's accents and white space."""
    plain = " ".join(unicodedata.normalize("NFC", text).split())
    return hashlib.blake2b(plain.encode(errors="backslashreplace")).digest()


def make_unique(ids: Sequence[str]) -> list[str]:
    """Give the second `a` the name `a#2`, and so on, avoiding every name already in use."""
    taken = set(ids)
    if len(taken) == len(ids):
        return list(ids)
    uses: Counter[str] = Counter()
    unique = []
    for name in ids:
        uses[name] += 1
        if uses[name] == 1:
            unique.append(name)
            continue
        while f"{name}#{uses[name]}" in taken:
            uses[name] += 1
        unique.append(f"{name}#{uses[name]}")
        taken.add(unique[-1])
    return unique
