from qafeatures.results import html_table


def test_a_table_has_every_key_and_keeps_text_as_text():
    table = html_table([{"name": "<b>x</b>", "f1": 12.345}, {"name": "y", "<low>": None}])
    assert "<th>name</th><th>f1</th><th>&lt;low&gt;</th>" in table
    assert "<td>&lt;b&gt;x&lt;/b&gt;</td><td>12.35</td><td></td>" in table
    assert "<td>y</td><td></td><td></td>" in table
