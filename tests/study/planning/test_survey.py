"""Which questions of a set the models have already seen, and what becomes of them."""

from dataclasses import replace

import pytest

from qafeatures import read_study
from qafeatures.corpus import Example, read_examples
from qafeatures.corpus.fingerprint import Fingerprint
from qafeatures.errors import UserError
from qafeatures.study.planning.survey import with_overlaps
from qafeatures.study.storage.manifest import EvaluationSet
from qafeatures.study.storage.records import Slicing, StoredAnswers
from tests.study.synthetic import make_study

SETS = [
    EvaluationSet(name="dev", path="dev.json", sha256="a" * 64, role="selection"),
    EvaluationSet(name="test", path="test.json", sha256="b" * 64, role="held_out"),
]
DEV, TEST = (
    [
        Example(f"{name}{n}", f"Ivo sold {n} figs in {name}.", "Who?", "", ("Ivo",))
        for n in range(40)
    ]
    for name in ("dev", "test")
)


def overlaps(train=(), dev=DEV, start=()):
    fingerprints = {"reader": Fingerprint.of(start)}
    return with_overlaps(SETS, {"dev": dev, "test": TEST}, {"train.json": train}, fingerprints)


def test_a_few_shared_questions_are_found_however_they_are_typed():
    retyped = replace(TEST[3], id="other", question="who? ")
    same_passage = replace(TEST[4], question="How many?")
    dev, test = overlaps([retyped, same_passage, DEV[0]], [*DEV, TEST[5]], start=TEST[20:])
    assert (dev.seen, dev.shared_passages) == ({"training": ["dev0"]}, 1)
    assert test.seen == {
        "training": ["test3"],
        "selection": ["test5"],
        "starting_model": [each.id for each in TEST[20:]],
    }
    assert test.shared_passages == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"train": TEST[:5]}, r"not held out: 5 .* also in train\.json, such as .*Who.*test0"),
        ({"train": DEV}, "cannot select the weights: 40 of its questions"),
        ({"start": DEV[:5]}, "cannot select the weights: 5 of its questions trained reader"),
        ({"start": TEST[1:]}, "not held out: 39 of its questions trained reader"),
    ],
)
def test_a_real_overlap_is_refused_and_a_question_named(given, message):
    with pytest.raises(UserError, match=message):
        overlaps(**given)


def test_seen_questions_leave_every_figure_as_if_the_file_had_lacked_them(tmp_path):
    folder = make_study(tmp_path)
    whole, manifest = folder.read(), folder.read_manifest()
    ids = whole.questions["test"].ids
    dev, test = manifest.evaluation_sets
    test = test.model_copy(update={"seen": {"training": ids[:7], "starting_model": ids[6:8]}})
    manifest = manifest.model_copy(update={"evaluation_sets": [dev, test]})
    folder.write_manifest(manifest, {each.name: read_examples(each.path) for each in (dev, test)})
    members = [n % 2 for n in range(len(ids))]
    folder.write_slicings(test, [Slicing(title="odd", groups=["no", "yes"], members=members)])

    result = read_study(folder.path)
    study = result.analysis.study
    assert (study.questions["test"].ids, study.slicings[0].members) == (ids[8:], members[8:])
    for row in result.rows:
        runs = (
            r.answers["test"].f1[8:]
            for k, r in whole.records.items()
            if k.variant == row["variant"]
        )
        assert row["f1_mean"] == pytest.approx(sum(map(sum, runs)) / 3 / (len(ids) - 8))
    assert f"7 questions that the training data also has: {ids[0]}, " in repr(result)
    assert f"the starting model was trained on: {ids[6]} and {ids[7]}." in repr(result)
    result.save(folder.path)
    assert ", ".join([*ids[6:8], *ids[:6]]) in (folder.path / "report.html").read_text()
    assert "leave out 8 questions" in (folder.path / "methods.txt").read_text()


def test_an_error_keeps_to_its_question_when_others_are_dropped():
    columns = {"f1": [0, 100, 0], "starts": [0, 1, 0], "lengths": [0, 2, 0]}
    kept = StoredAnswers(em="010", avna="011", errors=[0, 2], **columns).only([1, 2])
    assert (kept.em, kept.f1, kept.starts, kept.errors) == ("10", [100, 0], [1, 0], [1])
