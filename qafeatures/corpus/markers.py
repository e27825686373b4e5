"""Words that stand for "no answer" where an answer's text should be."""

from qafeatures.corpus.alignment import has_words

#: Data sets append these to every passage, so that "no answer" has a span. Nobody writes them.
_SENTINELS = frozenset({"answernotfound", "cannotanswer", "noanswer", "no_answer"})
#: People type these, and a passage may also mean them.
_TYPED = frozenset(
    {
        *("n/a", "n.a", "na", "nan", "none", "null", "nil", "unknown", "impossible"),
        *("no answer", "unanswerable", "not answerable", "cannot answer", "answer not found"),
        *("not found", "not given", "not mentioned", "not stated", "not in passage"),
        *("not in the passage", "not in context", "not in text", "not applicable"),
    }
)
_SIGNS = frozenset({"-", "--", "---", "–", "—", "?", "??"})
_MARKERS = _SENTINELS | _TYPED | _SIGNS


def _bare(text: str) -> str:
    return text.strip().strip(".()[]<>").casefold()


def looks_like_marker(text: str) -> bool:
    return _bare(text) in _MARKERS


def is_sentinel(text: str) -> bool:
    return _bare(text) in _SENTINELS


def is_appended(text: str, passage: str) -> bool:
    """Whether this marker was added after the passage's last sentence."""
    if not looks_like_marker(text) or not (passage := passage.rstrip()).endswith(text.strip()):
        return False
    if is_sentinel(text):
        return True
    # "Who rang? Unknown." and "Allergies were checked. None" are prose.
    word = text.strip()
    capitalised = word[0].isupper() and word[1:].islower()
    is_prose = word.endswith(".") or (capitalised and "answer" not in word)
    return not is_prose and passage[: -len(word)].rstrip().endswith((".", "!", "?", '"', "”"))


def is_typed(text: str, offset: int | None, passage: str) -> bool:
    """Whether this marker stands in for an answer, as against being words of the passage."""
    if not looks_like_marker(text):
        return False
    if offset is not None and offset >= 0 and passage.startswith(text, offset):
        return offset == 0 and is_sentinel(text)  # some data sets put it in front
    if is_sentinel(text):
        return True
    # An offset into the passage shows that someone marked a span there.
    if offset is not None and (offset > 0 or (offset == 0 and not passage)):
        return False
    return _bare(text) in _SIGNS or not has_words(passage, _bare(text))
