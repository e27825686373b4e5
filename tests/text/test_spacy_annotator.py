"""Pipelines as users make them: tiny, and lacking one part or another."""

import pytest
import spacy
from allennlp.models import load_archive
from spacy.lookups import Lookups
from spacy.training import Example

from qafeatures.data.annotators import SpacyAnnotator
from qafeatures.data.built_in import FunctionIndexer, ShuffledIndexer
from qafeatures.data.reader import QuestionReader
from qafeatures.errors import SetupError
from qafeatures.text.cache import AnnotationCache
from tests.text.test_annotators import annotate
from tests.tiny import train

TEXT = "Ann rowed to Lund"
LISTENER = {"tok2vec": {"@architectures": "spacy.Tok2VecListener.v1", "width": 16, "upstream": "*"}}


def save(pipeline, folder):
    pipeline.to_disk(folder)
    return str(folder)


def ruler(folder, label):
    pipeline = spacy.blank("xx")
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": label, "pattern": "Lund"}])
    return save(pipeline, folder)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Its tagger and its recogniser listen to one encoder. Its labels are not the English ones."""
    spacy.util.fix_random_seed(0)
    pipeline = spacy.blank("xx")
    sizes = {"width": 16, "depth": 1, "embed_size": 100}
    pipeline.add_pipe("tok2vec", config={"model": sizes})
    pipeline.add_pipe("tagger", config={"model": LISTENER})
    pipeline.add_pipe("ner", config={"model": LISTENER})
    gold = {"tags": ["NE", "VVFIN", "APPR", "NE"], "entities": ["U-PER", "O", "O", "U-ORT"]}
    examples = [Example.from_dict(pipeline.make_doc(TEXT), gold)]
    optimizer = pipeline.initialize(lambda: examples)
    optimizer.learn_rate = 0.02
    for _ in range(20):
        pipeline.update(examples, sgd=optimizer)
    return save(pipeline, tmp_path_factory.mktemp("shared"))


def test_entities_alone_still_get_their_shared_encoder(shared):
    text = annotate(SpacyAnnotator(shared), TEXT, "entity")
    assert text.layers["entity"] == ("PER", "O", "O", "ORT")


def test_a_retrained_pipeline_is_not_served_its_old_annotations(tmp_path):
    cache = AnnotationCache(tmp_path)
    for label in "GPE", "ORG":
        annotator = SpacyAnnotator(ruler(tmp_path / "pipeline", label))
        (text,) = annotator.annotate(annotator.tokenize([TEXT], cache), ["entity"], cache)
        assert text.layers["entity"] == ("O", "O", "O", label)


@pytest.mark.parametrize(
    ("feature", "part"),
    [
        ("pos", "tagger"),
        ("lemma_match", "lemmatizer"),
        ("entity", "recogniser"),
        ("relation", "parser"),
    ],
)
def test_a_pipeline_that_lacks_a_part_is_refused(feature, part, tmp_path):
    for name in save(spacy.blank("xx"), tmp_path), "blank:en":
        with pytest.raises(SetupError, match=f"has no working .*{part}"):
            QuestionReader({"feature": FunctionIndexer(feature)}, SpacyAnnotator(name))


def test_a_lemmatizer_that_gets_no_parts_of_speech_is_refused(tmp_path):
    pipeline, lookups = spacy.blank("xx"), Lookups()
    lookups.add_table("lemma_rules", {"verb": [["ed", ""]]})
    pipeline.add_pipe("lemmatizer", config={"mode": "rule"}).initialize(lookups=lookups)
    with pytest.raises(SetupError, match="no working lemmatizer"):
        SpacyAnnotator(save(pipeline, tmp_path)).signature("lemma")


def test_punctuation_marks_do_not_share_one_lemma(tmp_path):
    pipeline = spacy.blank("xx")
    pipeline.add_pipe("attribute_ruler").add([[{"IS_PUNCT": True}]], {"LEMMA": "--"})
    text = annotate(SpacyAnnotator(save(pipeline, tmp_path)), "? .", "lemma")
    assert text.layers["lemma"] == ("?", ".")


def test_a_pipeline_that_merges_tokens_is_refused(tmp_path):
    pipeline = spacy.blank("xx")
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "ORG", "pattern": "to Lund"}])
    pipeline.add_pipe("merge_entities")
    with pytest.raises(SetupError, match="merges"):
        annotate(SpacyAnnotator(save(pipeline, tmp_path)), TEXT, "entity")


@pytest.mark.parametrize(("feature", "fix"), [("pos", "tags"), ("entity", "entities")])
def test_the_english_lists_refuse_other_labels(feature, fix, shared):
    with pytest.raises(SetupError, match=f"features.pipeline_{fix}"):
        QuestionReader(
            {"feature": ShuffledIndexer(FunctionIndexer(feature))}, SpacyAnnotator(shared)
        )


def test_a_pipelines_own_labels_train_and_are_required_for_prediction(shared, tmp_path):
    features = "features.pipeline_tags(2) + features.pipeline_entities(2)"
    keys = {"dataset_reader.annotator.pipeline": shared, "dataset_reader.tokenizer": shared}
    path = train("bidaf/baseline", tmp_path / "run", keys, features) / "model.tar.gz"
    archive = load_archive(path)
    instance = archive.validation_dataset_reader.text_to_instance("Who?", TEXT)
    instance.index_fields(archive.model.vocab)
    ids = instance.as_tensor_dict()["passage"]["pipeline_tags"]["tokens"].tolist()
    tags = [archive.model.vocab.get_token_from_index(n, "tag_set") for n in ids]
    assert tags == ["NE", "VVFIN", "APPR", "NE"]
    untagged = {"dataset_reader.annotator.pipeline": ruler(tmp_path / "ruler", "ORT")}
    with pytest.raises(SetupError, match="no working tagger"):
        load_archive(path, overrides=untagged)
