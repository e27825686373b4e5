"""The same rows in each layout that a file may have."""

import csv
import io
import json

from qafeatures.corpus import Columns, read_examples

PASSAGE = "Ola rowed to Vik on Friday, sold the herring, and was back at sea by Friday."
#: Its words stand by the first Friday, so only an offset can give the second.
QUESTION = "When had Ola rowed to Vik?"
FIRST, SECOND, HERRING = (20, 26), (69, 75), (37, 44)


def as_sheet(delimiter):
    def write(rows):
        file = io.StringIO()
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
        return file.getvalue()

    return write


def as_squad(rows):
    paragraphs = []
    for row in map(dict, rows):
        name = next(iter(row))
        paragraphs.append({name: row.pop(name), "QAs": [row]})
    return json.dumps({"Data": [{"Paragraphs": paragraphs}]})


LAYOUTS = {
    "csv": as_sheet(","),
    "tsv": as_sheet("\t"),
    "lines": lambda rows: "".join(json.dumps(row) + "\r\n" for row in rows),
    "squad": as_squad,
    "lists": lambda rows: json.dumps({name: [row[name] for row in rows] for name in rows[0]}),
}


def labels(path, **named):
    return [example.rejection or example.label for example in read_examples(path, Columns(named))]
