from qafeatures.commands import main
from tests.tiny import CONFIGS, write_questions


def show(tmp_path, capsys, *options):
    path = write_questions(tmp_path / "q.jsonl", [("She ran.", "Who ran?", "She")])
    assert main(["show", str(CONFIGS / "quickstart.jsonnet"), path, *options]) == 0
    return [line.split() for line in capsys.readouterr().out.splitlines()]


def test_prints_each_tokens_values_and_marks_the_answer(tmp_path, capsys):
    assert show(tmp_path, capsys)[-4:] == [
        ["passage", "exact_match", "lemma_match", "pos"],
        ["She", "0", "0", "PRP", "<-", "gold"],
        ["ran", "1", "1", "VBD"],
        [".", "0", "0", "."],
    ]


def test_a_summary_has_a_row_for_each_feature(tmp_path, capsys):
    match, _, pos = show(tmp_path, capsys, "--summary")[3:6]
    assert match[:6] == ["exact_match", "a", "flag", "on", "33.3%", "of"]
    assert pos[:3] == ["pos", "3", "categories"]
    assert match[-1] == "-"
