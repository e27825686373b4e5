"""Real encoders, which these tests download. Run them with `-m slow -s` to see the scores."""

import itertools
import random

import pytest
import torch
import transformers
from allennlp.predictors import Predictor

from qafeatures.corpus import read_examples
from qafeatures.evaluation.squad import score_answer
from qafeatures.models.encoders.encoder import read_padded
from qafeatures.models.encoders.source import encoder_folder
from scripts.benchmarks.peers import InTransformers
from tests.models.encoders.test_training import metrics
from tests.models.encoders.tiny_encoders import BuiltEncoder, train_encoder
from tests.tiny import ROOT, write_questions

pytestmark = pytest.mark.slow

READER = "distilbert/distilbert-base-cased-distilled-squad"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEV = ROOT / "data" / "dev-v1.1.json"

# Model-written: a passage, a question for each of its three blanks, and what fills them.
LANGUAGES = {
    "de": (
        [
            "{0} leitet seit Jahren die Bibliothek.",
            "Die Fähre fährt nach {1}.",
            "Die Brücke wurde {2} eröffnet.",
        ],
        ["Wer führt die Bücherei?", "Wohin fährt das Schiff?", "Wann wurde die Brücke eröffnet?"],
        "Jörg Weiß,Anna Krüger,Uwe Roth,Lena Böhm,Kai Groß,Eva Schäfer,Ole Brandt,Ida Möller",
        "Lübeck,Kiel,Rügen,Föhr,Bremen,Sylt,Würzburg,Köln",
    ),
    "zh": (
        ["图书馆由{0}管理。", "渡船每天开往{1}。", "大桥于{2}年通车。"],
        ["谁管理图书馆？", "渡船开往哪里？", "大桥是哪一年通车的？"],
        "林小雨,陈海,王志远,赵敏,周文清,孙悦,李青山,吴桐",
        "青岛,厦门,白鹭洲,宁波,舟山,大连,崇明岛,烟台",
    ),
}


def dev_sample(count):
    if not DEV.exists():
        pytest.skip("needs `qafeatures download squad1`")
    return random.Random(0).sample(read_examples(DEV), count)


def mean_f1(lines, examples):
    pairs = zip(lines, examples, strict=True)
    return 100 * sum(score_answer(x["answer"], e.answer_texts).f1 for x, e in pairs) / len(examples)


def test_an_untrained_run_scores_as_transformers_does():
    examples = dev_sample(2000)
    requests = [{"question": each.question, "passage": each.passage} for each in examples]
    built = BuiltEncoder(READER, {"model.precision": "auto"})
    ours = mean_f1(
        Predictor.by_name("answers")(built.model, built.reader).predict_batch_json(requests),
        examples,
    )
    theirs = mean_f1(InTransformers(encoder_folder(READER))(requests), examples)
    print(f"\nF1: ours {ours:.2f}, transformers' {theirs:.2f}")
    assert ours == pytest.approx(theirs, abs=1)


@pytest.mark.parametrize(
    "name",
    ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "answerdotai/ModernBERT-base"],
)
@torch.no_grad()
def test_pieces_and_states_are_transformers_own(name):
    examples, built = dev_sample(300), BuiltEncoder(name, {"model.windows.size": 512})
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder_folder(name))
    layouts = built.model._layouts(built.batch(examples)["metadata"])
    for example, layout in zip(examples, layouts, strict=True):
        whole = tokenizer(example.question, example.passage)["input_ids"]
        assert layout.ids.tolist() == whole or len(whole) > 512
    encoder, ids = built.model.encoder, torch.from_numpy(layouts[0].ids)
    inputs = encoder.table(ids), torch.zeros_like(ids), layouts[0].lengths
    for states in encoder(*inputs), read_padded(encoder.body, *inputs):
        torch.testing.assert_close(states, encoder.body(ids[None])[0][0], atol=1e-3, rtol=0)


def questions(language, fillers, years):
    sentences, asked, *lists = LANGUAGES[language]
    people, places = (each.split(",")[fillers] for each in lists)
    rows, chance = [], random.Random(0)
    for person, place in itertools.product(people, places):
        answers = person, place, str(chance.choice(years))
        passage = (" " * (language != "zh")).join(chance.sample(sentences, 3)).format(*answers)
        rows += [(passage, *pair) for pair in zip(asked, answers, strict=True)]
    return rows


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_multilingual_encoder_learns_to_answer_about_new_names(language, tmp_path):
    seen = questions(language, slice(5), range(1850, 1950))
    unseen = questions(language, slice(5, None), range(1950, 2020))
    overrides = {
        "train_data_path": write_questions(tmp_path / "train.jsonl", seen),
        "validation_data_path": write_questions(tmp_path / "dev.jsonl", unseen),
        "dataset_reader.tokenizer": f"blank:{language}",
        "model.scoring": "unspaced" if language == "zh" else "squad",
        "model.precision": "auto",
        "data_loader.batch_size": 8,
        "trainer.num_epochs": 10,
        "trainer.checkpointer": None,
    }
    run = train_encoder(MULTILINGUAL, tmp_path / "run", overrides, "features.uncased_match()")
    print(f"\n{language}: {metrics(run)['validation_em']:.1f} EM on {len(unseen)} questions")
    assert metrics(run)["validation_em"] > 85
