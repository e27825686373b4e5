"""The manual's functions, from `show` through training and an export to an answer with no torch."""

import json
import os
import re
import subprocess
import sys

import pytest
from allennlp.models import load_archive
from allennlp.predictors import Predictor

from qafeatures.commands import main
from qafeatures.packages import is_own
from tests.tiny import DATA, ROOT, train

PLUS = "features.own('my_features:has_digit') + features.own('my_features:asked')"
WITHOUT_TORCH = (
    "import sys; sys.modules.update(torch=None, allennlp=None); "
    "from qafeatures.commands import main; sys.exit(main())"
)


@pytest.fixture
def functions(tmp_path, monkeypatch):
    pages = (ROOT / "docs" / name for name in ("tasks/features.md", "tutorials/worked-study.md"))
    code = [re.search(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)[1] for page in pages]
    (tmp_path / "my_features.py").write_text("\n".join(code))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "my_features.py"


def test_they_reach_the_model_and_its_export(functions, capsys):
    assert main(["show", "my_features.py", str(DATA), "-n", "1"]) == 0
    assert "passage has_digit asked overlap" in " ".join(capsys.readouterr().out.split())

    archive = load_archive(train("bidaf/baseline", functions.with_name("run"), plus=PLUS))
    question, passage = "Who rows?", "In 1914. Ann rowed"
    instance = archive.validation_dataset_reader.text_to_instance(question, passage)
    instance.index_fields(archive.model.vocab)
    tensors = {
        name: {key: tensor[None] for key, tensor in tensors.items()}
        for name, tensors in instance.as_tensor_dict()["passage"].items()
    }
    assert archive.model.embedder(tensors)[0, :, -2:].T.tolist() == [
        [0, 0, 0, 0, 1],
        [0, 1, 0, 0, 0],
    ]

    functions.unlink()
    assert is_own(json.loads(functions.with_name("run").joinpath("config.json").read_text()))
    assert main(["export", "run", "-o", "reader"]) == 0
    assert "It holds copies of your my_features.py." in capsys.readouterr().out
    asking = ["ask", question, "--passage", passage, "--model", "reader", "--json"]
    command = [sys.executable, "-c", WITHOUT_TORCH, *asking]
    answer = json.loads(
        subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(ROOT)})
    )
    expected = Predictor.from_archive(archive).predict(question, passage)
    assert answer["no_answer_probability"] == pytest.approx(
        expected["no_answer_probability"], abs=1e-4
    )
