import re
import sys

from allennlp.common.plugins import discover_plugins
from allennlp.common.util import import_module_and_submodules
from allennlp.models import load_archive

from tests.tiny import ROOT, train


def test_the_manuals_example_trains_and_reaches_the_model(tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "features.md").read_text(encoding="utf-8")
    section = manual.partition("## Adding your own")[2]
    code, line = re.findall(r"```\w+\n(.*?)```", section, re.S)
    worked = (ROOT / "docs" / "worked-study.md").read_text(encoding="utf-8")
    (more_code,) = re.findall(r"```python\n(.*?)```", worked, re.S)
    line += "+ features.add('overlap', {type: 'overlap'})"
    (tmp_path / "my_features.py").write_text(code + more_code)
    (tmp_path / ".allennlp_plugins").write_text("my_features\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    for plugin in discover_plugins():
        import_module_and_submodules(plugin)

    archive = load_archive(train("bidaf/baseline", tmp_path / "run", plus="{}" + line))
    instance = archive.validation_dataset_reader.text_to_instance("Or?", "In 1914. Or B52")
    instance.index_fields(archive.model.vocab)
    passage = {
        name: {key: tensor[None] for key, tensor in tensors.items()}
        for name, tensors in instance.as_tensor_dict()["passage"].items()
    }
    values = archive.model.embedder(passage)[0, :, -2:].T.tolist()
    assert values == [[0, 1, 0, 0, 1], [0, 0, 0, 1, 1]]
