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
    before = passage[: -len(text.strip())].rstrip()
    # "Who rang? Unknown." is part of its passage.
    return is_sentinel(text) or (before.endswith(".") and text.strip()[-1] != ".")


def is_typed(text: str, offset: int | None, passage: str) -> bool:
    """Whether this marker stands in for an answer, as against being words of the passage."""
    if not looks_like_marker(text):
        return False
    if offset is not None and offset >= 0 and passage.startswith(text, offset):
        return False
    if is_sentinel(text):
        return True
    # An offset into the passage shows that someone marked a span there.
    if offset is not None and offset > 0:
        return False
    return _bare(text) in _SIGNS or not has_words(passage, _bare(text))
