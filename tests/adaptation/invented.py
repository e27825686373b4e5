"""Model-written questions on which the tiny reader needs a feature, and that feature."""

from pathlib import Path

import numpy as np

TINY = Path(__file__).parents[2] / "fixtures" / "export-v1" / "reader"
NAMES = ["Ivo", "Mara", "Tess", "Odo", "Bram", "Lise", "Nils", "Petra"]
THINGS = ["figs", "rope", "lamps", "salt", "nets", "oars", "wool", "tar"]
FEATURE = '''
def seller(passage, question):
    """The word starts a line that names what the question asks about."""
    lines = passage.text.split("\\n")
    sellers = {line.split(":")[0] for line in lines if question.words[2] in line}
    return [word in sellers for word in passage.words]
'''


def market(count=60, seed=0, unanswerable=0.0):
    """Each passage has four lines such as "Ivo: I have figs", and the answer is one's speaker."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        names, things = rng.permutation(NAMES)[:4].tolist(), rng.permutation(THINGS).tolist()
        lines = (f"{name}: I have {thing}" for name, thing in zip(names, things, strict=False))
        asked = 4 if rng.random() < unanswerable else int(rng.integers(4))
        rows.append(
            {"id": f"{seed}-{number}", "context": "\n".join(lines)}
            | {"question": f"Who sells {things[asked]}?", "answers": names[asked : asked + 1]}
        )
    return rows


def typed_feature():
    """The feature as if it had been typed in a notebook."""
    exec(FEATURE, names := {})
    return names["seller"]
