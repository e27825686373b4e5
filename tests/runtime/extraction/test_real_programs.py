"""The same page as LibreOffice and Chromium save it. All the text is model-written."""

import shutil
import subprocess

import pytest

from qafeatures.runtime.extraction.formats import read_file
from tests.runtime.extraction.making import place_of

pytestmark = pytest.mark.slow

WEEKS = [f"In week {n} the volunteers sorted the letters of the old quay" for n in range(1, 121)]
PAGE = f"""<!DOCTYPE html><meta charset="utf-8">
<style>@page {{ margin: 2cm; @top-center {{ content: "Quay Trust Review" }} }}</style>
<h1>The Quay</h1>
<p>The pier was built in 1868<sup>2</sup> by Renée Okafor-Lind, on 60 m<sup>2</sup> of land.</p>
<p>The rent is <strike>700</strike>750 pounds.</p>
<p>Write to Flat 40<br>12 Mill Lane.</p>
<p>Our rope is supplied by Corran and Sons Ltd.</p>
<p>Payment Terms</p>
<p>The ware&shy;house is in Dun&shy;ferm&shy;line.</p>
<table border="1" cellpadding="4">
<tr><th>Post</th><th>Holder</th><th>Since</th></tr>
<tr><td>Captain</td><td>Ida Brandt</td><td>1999</td></tr>
<tr><td>Coach</td><td>Hugo Pell</td><td>2004</td></tr>
</table>
<p>{". ".join(WEEKS)}.</p>
"""


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH")


@pytest.fixture(params=["LibreOffice docx", "LibreOffice pdf", "Chromium pdf"])
def document(request, tmp_path):
    maker, suffix = request.param.split()
    page, saved = tmp_path / "page.html", tmp_path / f"page.{suffix}"
    page.write_text(PAGE, encoding="utf-8")
    if maker == "LibreOffice":
        command = [program("soffice"), f"-env:UserInstallation={(tmp_path / 'own').as_uri()}"]
        command += ["--infilter=HTML (StarWriter)", "--convert-to", suffix, "--outdir", tmp_path]
    else:
        command = [program("chromium"), "--no-sandbox", f"--user-data-dir={tmp_path / 'own'}"]
        command += ["--disable-gpu", f"--print-to-pdf={saved}"]
    subprocess.run([*command, "--headless", page], check=True, capture_output=True, timeout=300)
    return read_file(saved)


def test_it_reads_as_the_page_does(document):
    paragraphs = [" ".join(each.split()) for each in document.text.split("\n\n")]
    expected = [
        "The pier was built in 1868 ² by Renée Okafor-Lind, on 60 m² of land.",
        "The rent is 750 pounds.",
        "Write to Flat 40 12 Mill Lane.",
        "Our rope is supplied by Corran and Sons Ltd.",
        "Payment Terms",
        "The warehouse is in Dunfermline.",
        "Post: Coach; Holder: Hugo Pell; Since: 2004.",
        ". ".join(WEEKS) + ".",
    ]
    assert [each for each in expected if each not in paragraphs] == []
    assert document.warning is None
    if document.unit == "page":
        assert place_of(document, "week 120") == 1 + len(document.breaks) > 1
    else:
        assert place_of(document, "The rent") == 3
