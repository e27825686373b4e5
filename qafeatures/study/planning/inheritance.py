"""Which older records a study may use, such as one that a run would only make again."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap

from more_itertools import flatten

from qafeatures.corpus import Example
from qafeatures.corpus.scripts import is_unspaced
from qafeatures.errors import UserError
from qafeatures.study.planning.jobs import CODE, HELD_OUT, Job, Scoring, scoring_key
from qafeatures.study.storage.folder import Study, StudyFolder, answers_all
from qafeatures.study.storage.manifest import Manifest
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
            heirs = filter(None, (_heir(record, job, scoring, may_assume) for record in alike))
            names = {each.name for each in job.evaluation_sets}
            asked = {n: q for n, q in study.questions.items() if n in names}
            whole = (heir for heir in heirs if answers_all(heir.answers, asked))
            if found := min(whole, key=lambda heir: heir.code_assumed, default=None):
                yield found


def refuse_older_scoring(
    manifest: Manifest, examples: Mapping[str, Sequence[Example]], folder: StudyFolder
) -> None:
    """Records of formats 1 and 2 stand beside new ones, unless this data was scored otherwise."""
    unlabelled = any(each.unlabelled for each in manifest.evaluation_sets)
    unspaced = any(is_unspaced(one.passage) for one in flatten(examples.values()))
    if not (unlabelled or unspaced):
        return
    seeds = {(run.variant, run.seed) for run in manifest.runs}
    for record in flatten(starmap(folder.namesakes, seeds)):
        if not record.scoring and (unlabelled or "scoring" not in record.config["model"]):
            how = "with no label as unanswerable" if unlabelled else "in this script by whole words"
            raise UserError(
                f"{folder.path} has runs of an earlier release, which scored questions {how}, so "
                "they cannot be compared with new ones. Give another folder with -s. "
                "`qafeatures report` still reads this one."
            )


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
