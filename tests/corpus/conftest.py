import json

import pytest

from qafeatures.corpus import read_examples
from tests.corpus.layouts import LAYOUTS, PASSAGE, QUESTION


@pytest.fixture
def read(tmp_path):
    """Save text, bytes or a JSON value under a name, and read it back as examples."""

    def read(content, name="data.json"):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_examples(path)

    return read


@pytest.fixture
def labels(read):
    """Each question's label, None for no answer, or the reason for its rejection."""
    return lambda *file: [example.rejection or example.label for example in read(*file)]


@pytest.fixture(params=LAYOUTS)
def save(request, tmp_path):
    """Save rows on one passage, in each layout in turn."""

    def save(*rows, passage=PASSAGE):
        rows = [
            {"Context": passage, "Question": f"{QUESTION} {number}?", **row}
            for number, row in enumerate(rows)
        ]
        (tmp_path / "file").write_text(LAYOUTS[request.param](rows), newline="")
        return tmp_path / "file"

    return save
