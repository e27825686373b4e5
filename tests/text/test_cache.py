import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from qafeatures.data.annotators import SpacyAnnotator
from qafeatures.text.cache import AnnotationCache

TEXTS = ["The dogs kept running.", "Who ran?"]


class Counting(SpacyAnnotator):
    tagged = 0
    version = "1"

    def signature(self, layer):
        return self.version

    def tag(self, texts, layers):
        self.tagged += len(texts)
        return super().tag(texts, layers)


def layer(annotator, cache, name="lemma"):
    texts = annotator.annotate(annotator.tokenize(TEXTS, cache), [name], cache)
    return [text.layers[name] for text in texts]


@pytest.fixture
def cache(tmp_path):
    filled = AnnotationCache(tmp_path)
    layer(Counting(), filled)
    return filled


def test_a_warm_cache_serves_other_variants_without_tagging(cache):
    annotator = Counting()
    assert layer(annotator, cache) == layer(Counting(), None)
    assert layer(annotator, cache, "tag") == layer(Counting(), None, "tag")
    assert annotator.tagged == 0


def test_another_mode_or_version_is_not_served(cache):
    assert layer(Counting(lemma_mode="bare"), cache)[0][3] == "running"
    assert layer(Counting(), cache)[0][3] == "run"
    newer = Counting()
    newer.version = "2"
    layer(newer, cache)
    assert newer.tagged == 2


@pytest.mark.parametrize("damage", ["entries", "overwritten", "cut short"])
def test_damage_is_rebuilt(cache, damage):
    if damage == "entries":
        with closing(sqlite3.connect(cache.path)) as database, database:
            database.execute("UPDATE entries SET value = x'61620a'")
    else:
        content = cache.path.read_bytes()
        cache.path.write_bytes(b"junk" * 999 if damage == "overwritten" else content[:5000])
    annotator = Counting()
    assert layer(annotator, cache) == layer(annotator, cache) == layer(Counting(), None)
    assert annotator.tagged == 2


def test_a_cache_that_cannot_be_written_stops_nothing(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert layer(Counting(), AnnotationCache(tmp_path / "file")) == layer(Counting(), None)
    assert caplog.text.count("without the cache") == 1


def test_writers_at_once_lose_nothing(tmp_path):
    def write(writer):
        for batch in range(10):
            values = {f"{writer} {batch} {n}": bytes([n]) for n in range(50)}
            AnnotationCache(tmp_path).put("s", values | {"shared": b"same"})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    keys = [f"{w} {b} {n}" for w in range(4) for b in range(10) for n in range(50)]
    assert (
        list(map(AnnotationCache(tmp_path).get("s", keys).get, keys))
        == [bytes([n]) for n in range(50)] * 40
    )
