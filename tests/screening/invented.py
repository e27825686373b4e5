"""Model-written questions, and a model that seldom sees which name follows the cue."""

import numpy as np

CUES = ["bought", "painted", "rowed", "built", "sank", "named", "leased", "mended"]
NAMES = ["Ivo", "Mara", "Tess", "Odo", "Bram", "Lise", "Nils", "Petra"]
#: Test questions of one's own, with which a screen keeps none of its data aside.
ELSEWHERE = [{"context": "Al rowed.", "question": "Who rowed?", "answer": "Al"}]


def invent(count=400, articles=20, seed=0, unanswerable=0.0, skill=1.0):
    """Labelled rows, and the model's n-best lists as transformers writes them.

    Each passage has six of "It was CUE by NAME.", and the names are the candidates.
    """
    rng = np.random.default_rng(seed)
    rows, nbest = [], {}
    for number in range(count):
        cues, names = rng.permutation(CUES), rng.permutation(NAMES)[:6].tolist()
        passage = " ".join(f"It was {c} by {n}." for c, n in zip(cues, names, strict=False))
        gold = 6 if rng.random() < unanswerable else rng.integers(6)
        odds = np.exp(rng.normal(size=7) + skill * (np.arange(7) == gold))
        ranked = sorted(zip(odds / odds.sum(), [*names, ""], strict=True), reverse=True)
        nbest[f"q{number}"] = [
            {"text": text, "probability": float(chance)}
            for chance, text in ranked
            if text or unanswerable
        ]
        rows.append(
            {"id": f"q{number}", "title": f"a{number % articles}", "context": passage}
            | {"question": f"Who {cues[gold]} it?", "answers": names[gold : gold + 1]}
        )
    return rows, nbest
