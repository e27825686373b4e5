import ast
import re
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
    shown = [each.data for each in outputs if each.output_type != "stream"]
    scores, errors, wrong, screened, adapted, answers = shown
    assert all("<table" in each["text/html"] for each in (scores, errors, screened, adapted))
    assert "'question': 'Who" in wrong["text/plain"]
    assert re.search("who_said_it.*promising", screened["text/plain"])
    assert re.search(r"corrected \+ features.*kept", adapted["text/plain"])
    answers = ast.literal_eval(answers["text/plain"])
    assert answers["after"] == "Sam" != answers["before"]
    assert set(EXAMPLES.iterdir()) == files
