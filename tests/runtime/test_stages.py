"""A word-level reader with an encoder behind it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import qafeatures
from qafeatures.commands import main
from qafeatures.corpus import Example, parse_request
from qafeatures.corpus.fingerprint import Fingerprint
from qafeatures.errors import SetupError
from qafeatures.runtime.documents.search import contenders, indexed
from qafeatures.runtime.manifest import SecondStage, copy_export, read_manifest
from qafeatures.runtime.spans.decoding import IMPOSSIBLE, Decoder, log_total
from qafeatures.runtime.stages import add_second_stage, choose_words
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.tokenizer import tokenize

FIXTURES = Path(__file__).parents[2] / "fixtures"
FIRST, SECOND = (FIXTURES / name / "reader" for name in ("export-v1", "export-v1-encoder"))
STORED = FIXTURES / "export-v2"
PASSAGE = "Ann Lee rowed home. The tide was low.  Bo sold figs,\nand Ivo ate them. It rained."
QUESTION = "Who sold figs?"


def joined(folder, second=SECOND, **keys):
    copy_export(FIRST, folder)
    add_second_stage(folder, second, SecondStage(**keys))
    return qafeatures.load(folder, threads=1)


def logits_of(reader, passage=PASSAGE):
    """The start's logits, and the end's for an answer that starts at the second token."""

    def finish(_, logits):
        starts, ends = logits
        return starts[0], (ends(np.array([2])) if callable(ends) else ends)[0]

    return reader.engine.run([Example(0, passage, QUESTION)], finish)[0]


def edited_copy(export, folder, **changes):
    copy_export(export, folder)
    read_manifest(folder).write(folder, **changes)
    return folder


@pytest.mark.parametrize(
    ("shares", "keys", "expected"),
    [
        ([0.001, 0.995, 0.004], {}, "c d ."),
        ([0.3, 0.005, 0.695], {}, "a b . e f ."),
        ([0.3, 0.005, 0.695], {"coverage": 0.6}, "e f ."),
        ([0.3, 0.2, 0.5], {"most_words": 8}, "a b . e f ."),
        ([0.3, 0.2, 0.5], {"most_words": 2}, "e f"),
    ],
)
def test_the_likeliest_sentences_are_chosen(shares, keys, expected):
    text = "A b. C d. E f.".replace(".", " .")
    passage = AnnotatedText.from_offsets(text, tokenize(text))
    logits = np.log(np.repeat(shares, 3))
    words = choose_words(passage, logits, SecondStage(**keys))
    assert " ".join(passage.lowercase_words[word] for word in words) == expected


@pytest.mark.parametrize("threshold", [0.5, 1])
def test_the_vote_is_the_formula_and_skipped_words_keep_their_logits(
    threshold, tmp_path, monkeypatch
):
    """The encoder has a vote on the null token only if it learnt to abstain."""
    words = np.r_[0:5, 10:19]
    monkeypatch.setattr("qafeatures.runtime.stages.choose_words", lambda *_: words)
    encoder = edited_copy(SECOND, tmp_path / "encoder", no_answer_threshold=threshold)
    found = logits_of(joined(tmp_path / "both", encoder, weight=0.75))
    firsts = logits_of(qafeatures.load(FIRST))
    seconds = logits_of(qafeatures.load(SECOND), "Ann Lee rowed home. " + PASSAGE[39:70])
    skipped = int(threshold == 1)
    places = np.r_[0, words + 1][skipped:]
    for ours, first, second in zip(found, firsts, seconds, strict=True):
        own, other, expected = first[places], second[skipped:], first.copy()
        expected[places] = 0.25 * own + 0.75 * (other - log_total(other) + log_total(own))
        assert ours == pytest.approx(expected, abs=1e-5)
        assert ours[2:].min() > IMPOSSIBLE / 2


def test_the_encoder_is_skipped_exactly_when_the_first_stage_is_sure(tmp_path):
    def logits(reader):
        def finish(_, logits):
            starts, ends = logits
            return starts[0], ends(starts.argmax(axis=1))[0]

        return reader.engine.run([Example(0, PASSAGE, QUESTION)], finish)[0]

    alone = logits(qafeatures.load(FIRST))
    best = np.exp(sum(each.max() - log_total(each) for each in alone))
    assert np.array_equal(logits(joined(tmp_path / "a", skip_above=0.999 * best)), alone)
    assert not np.array_equal(logits(joined(tmp_path / "b", skip_above=1.001 * best)), alone)


def test_stages_that_cut_words_differently_are_matched_by_characters(tmp_path):
    text = read_manifest(SECOND).text.model_copy(update={"drop_punctuation": True})
    encoder = edited_copy(SECOND, tmp_path / "encoder", text=text)
    reader = joined(tmp_path / "both", encoder, weight=1, coverage=1)
    (ours, _), (its, _) = logits_of(reader), logits_of(qafeatures.load(encoder))
    is_word = [PASSAGE[start].isalnum() for start, _ in tokenize(PASSAGE)]
    assert len(its) < len(ours)
    assert np.diff(ours[1:][is_word]) == pytest.approx(np.diff(its[1:]), abs=1e-4)
    assert "error" not in next(reader.answer([Example(0, "?! ...", QUESTION)]))


def test_a_search_compares_sentences_by_the_second_stage(tmp_path):
    reader, example = joined(tmp_path / "both"), Example(0, PASSAGE, QUESTION)
    _, expected = qafeatures.load(SECOND).engine.start_logits(example)
    assert reader.engine.start_logits(example)[1] == pytest.approx(expected)
    texts = [PASSAGE, "Figs are sold in Skarn."]
    for found in reader.search(QUESTION, texts, threshold=1):
        assert found["answer"] == texts[found["source"]][found["start"] : found["end"]] != ""


@pytest.mark.parametrize("threshold", [0.5, 1])
def test_an_encoder_that_abstains_judges_each_searched_sentence_alone(threshold, tmp_path):
    encoder = edited_copy(SECOND, tmp_path / "encoder", no_answer_threshold=threshold)
    reader, texts = joined(tmp_path / "both", encoder), ["Bo sold figs.", "Figs are sold in Skarn."]
    with indexed(texts) as indexes:
        asked = Example(0, "", QUESTION)
        found = contenders(asked, indexes, reader.engine, Decoder(beam=5), reader.judge)
    alone = [logits_of(qafeatures.load(encoder), each.passage.text) for each in found]
    odds = np.array([np.mean([log_total(x[1:]) - x[0] for x in logits]) for logits in alone])
    expected = odds - log_total(odds) if threshold < 1 else [0, 0]
    assert [each.signals["alone"] for each in found] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("by_overlap", "answer"), [(False, "Ann"), (True, "Ann Lee")])
def test_the_answer_may_be_the_span_with_the_best_expected_f1(by_overlap, answer, tmp_path):
    engine = joined(tmp_path / "both", by_overlap=by_overlap).engine
    (question,) = engine.inputs.prepare([Example(0, "Ann Lee rowed", QUESTION)])
    starts, ends = np.log([[[1e-9, 1, 1e-9, 1e-9]], [[1e-9, 0.4, 0.3, 0.3]]])
    best = engine.decode(Decoder(), question, (starts, ends)).best
    assert question.example.passage[best.start : best.end] == answer


def test_threads_and_a_long_text_change_nothing(tmp_path):
    examples = [Example(n, PASSAGE * n, QUESTION) for n in (1, 2, 3, 70)]
    lines = list(joined(tmp_path / "both").answer(examples, whole=True))
    assert list(qafeatures.load(tmp_path / "both", 2).answer(examples, whole=True)) == lines


def test_the_command_joins_exports_and_their_fingerprints(tmp_path):
    taught = [Example(0, PASSAGE, "Who rowed?"), Example(1, PASSAGE, QUESTION)]
    for name, export, example in zip(("first", "second"), (FIRST, SECOND), taught, strict=True):
        Fingerprint.of([example]).write(shutil.copytree(export, tmp_path / name))
    options = f"--second-stage={tmp_path / 'second'}", "--threshold=0.9"
    assert main(["export", str(tmp_path / "first"), *options, f"-o{tmp_path / 'both'}"]) == 0
    reader = qafeatures.load(tmp_path / "both")
    assert (reader.threshold, reader.trained_on(taught)) == (0.9, [True, True])
    assert reader.manifest.decoder["max_answer_tokens"] == 30


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [(SECOND, SECOND, "first stage must be a word-level"), (FIRST, FIRST, "must be an encoder")],
)
def test_a_stage_of_the_wrong_kind_is_refused(first, second, message, tmp_path, capsys):
    assert main(["export", str(first), f"--second-stage={second}", f"-o{tmp_path / 'both'}"])
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_lost_second_stage_is_named(tmp_path):
    shutil.rmtree(joined(tmp_path / "both").folder / "second_stage")
    with pytest.raises(SetupError, match=r"second_stage.reader\.json is missing or damaged"):
        qafeatures.load(tmp_path / "both")


def test_a_copy_of_the_stored_export_gives_the_answers_that_it_gave(tmp_path):
    """It has two stages, int8 pieces and compact vectors, whose pipeline is not installed."""
    requests, saved = (
        list(map(json.loads, (STORED / name).read_bytes().splitlines()))
        for name in ("questions.jsonl", "answers.jsonl")
    )
    copy_export(STORED / "reader", tmp_path)
    lines = list(qafeatures.load(tmp_path).answer(map(parse_request, requests)))
    assert lines == [pytest.approx(line, abs=1e-4) for line in saved]
