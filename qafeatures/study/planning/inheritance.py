"""Finding, under an older key, the record that a run would only make again."""

from collections.abc import Iterator, Sequence

from qafeatures.study.planning.jobs import CODE, HELD_OUT, Job, Scoring, scoring_key
from qafeatures.study.storage.folder import Study, StudyFolder
from qafeatures.study.storage.records import RunRecord


def inherited_records(
    jobs: Sequence[Job], study: Study, folder: StudyFolder
) -> Iterator[RunRecord]:
    """A run inherits from one that differs only by further or renamed held-out sets.

    It also inherits from one made before the user's code was hashed, and says so. That trust is
    given to one version of the code, so an edit after it starts the runs afresh.
    """
    for job in jobs:
        for scoring in (each for each in job.scorings if each.run not in study.records):
            namesakes = folder.namesakes(scoring.run.variant, scoring.run.seed)
            alike = [record for record in namesakes if record.config == scoring.portable]
            trusted = [_code(each.data_hashes) for each in alike if each.code_assumed]
            may_assume = all(code == _code(job.hashes) for code in trusted)
            heirs = (_heir(record, job, scoring, may_assume) for record in alike)
            if found := min(filter(None, heirs), key=lambda heir: heir.code_assumed, default=None):
                yield found


def _heir(record: RunRecord, job: Job, scoring: Scoring, may_assume: bool) -> RunRecord | None:
    theirs = record.data_hashes
    assumed = bool(_code(job.hashes)) and not _code(theirs)
    held_out = {role: digest for role, digest in theirs.items() if role.startswith(HELD_OUT)}
    ignored = (HELD_OUT, CODE) if assumed and may_assume else (HELD_OUT,)
    kept = {role: digest for role, digest in job.hashes.items() if not role.startswith(ignored)}
    key = scoring_key(scoring.portable, job.portable, kept | held_out, job.choose_threshold)
    if key != record.run.key:
        return None
    names = {digest: role.removeprefix(HELD_OUT) for role, digest in held_out.items()}
    answers = {
        each.name: record.answers.get(
            each.name if each.role == "selection" else names.get(each.sha256, "")
        )
        for each in job.evaluation_sets
    }
    if not all(answers.values()):
        return None
    changes = {"run": scoring.run, "data_hashes": job.hashes, "answers": answers}
    return record.model_copy(update=changes | {"code_assumed": assumed or record.code_assumed})


def _code(hashes: dict[str, str]) -> dict[str, str]:
    return {role: digest for role, digest in hashes.items() if role.startswith(CODE)}
