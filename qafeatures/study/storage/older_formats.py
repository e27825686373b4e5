"""All that the project knows of study folders from earlier releases. Only `StudyFolder` uses it.

Each file is converted to the current format as it is read, and stays on disk as it was.

    Format 1   has no hash of the user's code, and no sums by article on its learning curves.
    Format 2   scores every script by whole words, and takes a question with no label for an
               unanswerable one. Its `code_assumed` marks a copy of a format-1 record that was
               given the hashes of the user's code on trust.
    Format 3   has no hash of the files that a feature reads. It scores the starting model with the
               baseline's decoder and threshold.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from more_itertools import flatten

from qafeatures.corpus import Example
from qafeatures.corpus.folding import is_unspaced
from qafeatures.study.storage.manifest import StoredFile, run_key
from qafeatures.study.storage.records import RunRecord, StartingModel

_CODE_ASSUMED = (
    "Some runs were made before your own classes were hashed. If you have edited those classes "
    "since, use a new folder."
)
_DECODED_AS_BASELINE = (
    "An earlier release scored the starting model with the baseline's decoder and threshold, so "
    "its own answers may score differently. Run the study again to score them."
)


def convert(kind: type[StoredFile], content: dict[str, Any], version: int) -> StoredFile:
    """Validate one file's JSON as the current format's `kind`, converting it if it is older.

    Args:
        kind: The model of the file, such as `RunRecord`.
        content: The file's JSON, without `format_version`.
        version: The format that it was written in.

    Raises:
        pydantic.ValidationError: If the content is damaged.
    """
    code_assumed = version < 4 and content.pop("code_assumed", False)
    stored = kind.model_validate(content)
    changes: dict[str, Any] = {}
    if version < 3 and isinstance(stored, RunRecord):
        changes["scoring"] = _configured_scoring(stored) or "squad"
    if code_assumed and isinstance(stored, RunRecord):
        hashes = stored.data_hashes.items()
        known = {role: each for role, each in hashes if not role.startswith(("code.", "held_out."))}
        changes |= {"model_key": run_key(stored.config, known), "caveat": _CODE_ASSUMED}
    if version < 4 and isinstance(stored, StartingModel):
        changes["caveat"] = _DECODED_AS_BASELINE
    return stored.model_copy(update=changes)


def hashes_to_assume(
    records: Sequence[RunRecord], hashes: Iterable[tuple[str, str]]
) -> dict[str, list[str]]:
    """Find the hashes of the user's code and files that the stored runs are too old to have.

    Such runs are assumed to have used the code and files as they are now. A hash that is assumed
    stays out of the runs' keys, so the stored runs keep theirs, and any later edit changes them.

    Args:
        records: All of the folder's records.
        hashes: The role and the current value of each hash of the user's code and files.

    Returns:
        The values to assume, by role.
    """
    known = {role for record in records for role in record.data_hashes}
    assumed: dict[str, list[str]] = {}
    for role, digest in sorted(set(hashes)):
        if role not in known and any(record.lacks_hash(role) for record in records):
            assumed.setdefault(role, []).append(digest)
    return assumed


def scoring_conflict(
    records: Iterable[RunRecord],
    stored_sizes: Mapping[str, int],
    examples: Mapping[str, Sequence[Example]],
) -> str | None:
    """Say how the stored runs were scored differently from new ones, if this data shows it.

    Args:
        records: All of the folder's records. They are read only if they matter.
        stored_sizes: How many questions the stored runs answered, for each evaluation set whose
            file is unchanged.
        examples: Each evaluation set's labelled questions, as they are read now.
    """
    for name, size in stored_sizes.items():
        if size != len(examples[name]) and any(records):
            return f"scored {size:,} questions of {name}, where {len(examples[name]):,} now count"
    unspaced = any(is_unspaced(each.passage) for each in flatten(examples.values()))
    if unspaced and any(r.scoring == "squad" and not _configured_scoring(r) for r in records):
        return "scored this script by whole words"
    return None


def _configured_scoring(record: RunRecord) -> str | None:
    return record.config.get("model", {}).get("scoring")
