"""Model-written questions, and a model that seldom sees which name follows the cue."""

import json

import numpy as np

from qafeatures.corpus import Example
from qafeatures.runtime.spans.decoding import Likeliest
from qafeatures.screening.candidates import Candidates
from qafeatures.screening.models import Model
from qafeatures.screening.texts import TextSettings

CUES = ["bought", "painted", "rowed", "built", "sank", "named", "leased", "mended"]
NAMES = ["Ivo", "Mara", "Tess", "Odo", "Bram", "Lise", "Nils", "Petra"]


def invent(count=400, articles=20, seed=0, unanswerable=0.0, skill=1.0):
    """Each passage has six of "It was CUE by NAME .", and the names are the candidates."""
    rng = np.random.default_rng(seed)
    examples, found = [], []
    for number in range(count):
        cues, names = rng.permutation(CUES), rng.permutation(NAMES)[:6]
        passage = " ".join(f"It was {c} by {n}." for c, n in zip(cues, names, strict=False))
        spans = np.array([(passage.index(name), passage.index(name) + len(name)) for name in names])
        gold = 6 if rng.random() < unanswerable else rng.integers(6)
        logits = rng.normal(size=7) + skill * (np.arange(7) == gold)
        logits -= np.logaddexp.reduce(logits)
        order = np.argsort(-logits[:6])
        found.append(Likeliest(spans[order], logits[order], logits[6]))
        answer = (
            {"answer_texts": (str(names[gold]),), "label": tuple(spans[gold].tolist())}
            if gold < 6
            else {}
        )
        question = f"Who {cues[gold]} it?"
        examples.append(Example(f"q{number}", passage, question, f"a{number % articles}", **answer))
    return examples, found


def model(examples, found, name="invented"):
    return Model(name, Candidates.of(examples, found), TextSettings())


def write_files(folder, examples, found):
    """The gold lines, and candidates as transformers writes them."""
    lines = [
        {"id": e.id, "title": e.document, "context": e.passage, "question": e.question}
        | {"answers": list(e.answer_texts)}
        for e in examples
    ]
    (folder / "gold.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    nbest = {
        e.id: [
            {"text": e.passage[start:end], "probability": float(np.exp(log))}
            for (start, end), log in zip(each.offsets, each.log_probabilities, strict=True)
        ]
        for e, each in zip(examples, found, strict=True)
    }
    (folder / "nbest.json").write_text(json.dumps(nbest))
