import pytest

from qafeatures.training.inputs import find_inputs


@pytest.mark.parametrize("name", ["blank:zh", "en_core_web_sm"])
def test_a_tokenizer_is_an_input_only_if_it_is_a_folder(name, tmp_path):
    named = {"dataset_reader": {"tokenizer": name}}
    assert (find_inputs(named).portable, find_inputs(named).paths) == (named, {})
    folder = find_inputs({"dataset_reader": {"tokenizer": str(tmp_path)}})
    assert folder.paths == {"dataset_reader.tokenizer": tmp_path}
