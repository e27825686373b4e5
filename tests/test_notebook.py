from pathlib import Path

import nbformat
import pytest
import spacy
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.skipif(not spacy.util.is_package("en_core_web_lg"), reason="needs setup --reader")
def test_the_example_notebook_goes_from_errors_to_a_reader():
    notebook = nbformat.read(EXAMPLES / "errors_to_reader.ipynb", as_version=4)
    files = set(EXAMPLES.iterdir())
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": EXAMPLES}}).execute()

    outputs = [each for cell in notebook.cells for each in cell.get("outputs", ())]
    shown = [each.data for each in outputs if each.output_type == "execute_result"]
    scores, errors, wrong, screened, adapted, answer = shown
    assert all("<table" in each["text/html"] for each in (scores, errors, screened, adapted))
    assert "'kind': 'wrong sentence'" in wrong["text/plain"]
    assert any(
        "asked" in line and "promising" in line for line in screened["text/plain"].splitlines()
    )
    assert "'answer': 'Desmond Achebe'" in answer["text/plain"]
    assert set(EXAMPLES.iterdir()) == files
