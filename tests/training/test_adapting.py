import numpy as np
import pytest

from qafeatures.corpus.checking import check_records
from qafeatures.corpus.reading import read_records
from qafeatures.runtime.manifest import TRAINING_WEIGHTS
from qafeatures.training.adapting import Tuner, trainable
from tests.models.encoders.tiny_encoders import save_encoder
from tests.tiny import DATA, ROOT, contained, train


def with_a_lost_gazetteer(folder):
    (names := folder / "names.txt").write_text("Rafe Odum\n")
    run = train("fastqa/wu", folder / "run", plus=f"features.gazetteer('names', '{names}')")
    names.unlink()
    return run


def checkpoint(folder):
    (folder := folder / "checkpoint").mkdir()
    return save_encoder(folder, "distilbert", head=True)


@pytest.mark.parametrize(
    "source",
    [
        lambda _: ROOT / "fixtures/export-v1/reader",
        pytest.param(checkpoint, marks=pytest.mark.slow),
        pytest.param(with_a_lost_gazetteer, marks=pytest.mark.slow),
        pytest.param(
            lambda _: ROOT / "fixtures/archive-v2-encoder/model.tar.gz", marks=pytest.mark.slow
        ),
    ],
)
def test_a_model_is_tuned_from_its_own_weights_into_a_reader_like_it(tmp_path, source):
    records = read_records(DATA)
    questions = list(zip(records, check_records(records), strict=True))
    with contained():
        start = trainable(str(source(tmp_path)), tmp_path / "start", ())
        tuned = Tuner(start, questions, tmp_path, ()).tune(but=[0])
    assert tuned.threshold == start.threshold
    assert all(tuned.marks(example) == start.marks(example) for _, example in questions)
    before, after = (np.load(each.folder / TRAINING_WEIGHTS) for each in (start, tuned))
    assert 0 < max(np.abs(after[name] - before[name]).max() for name in before) < 0.05
