from allennlp.common import Params
from allennlp.data import DatasetReader

from qafeatures.data.fields import metadata_of
from tests.tiny import CONFIGS


def test_the_study_for_own_data_leaves_out_no_question_for_its_length(tmp_path):
    tide = "the tide came in and went out and " * 100
    (tmp_path / "long.csv").write_text(
        "context,question,answer\n"
        f"{tide}Ivo sold figs.[2],What was sold?,figs\n"
        f"Ola said {tide[:200]},{'And then ' * 40}what?,{tide[:200]}\n"
    )
    study = Params.from_file(CONFIGS / "studies/own_data.jsonnet")
    reader = DatasetReader.from_params(study["base"]["dataset_reader"])
    long_passage, _ = map(metadata_of, reader.read(tmp_path / "long.csv"))
    first, last = long_passage.span
    assert long_passage.pair.passage.words[first : last + 1] == ("figs",)
