"""Write squad1-plus and squad2-plus into the package, from a trained second stage.

python scripts/ship_readers.py runs/excerpts

Their cards and calibrations are left as they are, so run `score_readers.py --calibrate` next.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from qafeatures.corpus.fingerprint import read_fingerprint
from qafeatures.exporting import export_model
from qafeatures.runtime.manifest import (
    COMPACT_VECTORS,
    SECOND_STAGE,
    SecondStage,
    part_path,
    read_manifest,
)
from qafeatures.runtime.shipped import FIRST_STAGES, READERS

#: The keys of each reader's second stage, and its threshold for abstaining. They were
#: chosen on Smith's 16 articles.
RECIPES = {
    "squad1-plus": (SecondStage(skip_above=0.95, by_overlap=True), 1.0),
    "squad2-plus": (SecondStage(), 0.35),
}


def ship(name: str, encoder: Path, scratch: Path) -> None:
    keys, threshold = RECIPES[name]
    export_model(FIRST_STAGES[name], scratch, compact_vectors=True, second_stage=str(encoder))
    read_manifest(scratch).write(scratch, second_stage=keys, no_answer_threshold=threshold)
    # The encoder's own fingerprint is of excerpts. squad2's has the same questions, whole.
    read_fingerprint(READERS / "squad2").write(scratch)
    shutil.rmtree(part_path(READERS / name, SECOND_STAGE), ignore_errors=True)
    for part in SECOND_STAGE, COMPACT_VECTORS:
        (shared := part_path(READERS / name, part)).parent.mkdir(exist_ok=True)
        shutil.move(scratch / part, shared)
    shutil.copytree(scratch, READERS / name, dirs_exist_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("run", help="the second stage's run folder or archive")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        export_model(args.run, encoder := Path(scratch, "encoder"), int8=True)
        for name in RECIPES:
            ship(name, encoder, Path(scratch, name))


if __name__ == "__main__":
    main()
