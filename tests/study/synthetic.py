"""Study folders whose runs are drawn at random, with a known chance of answering rightly."""

import json
import random

from qafeatures.corpus import read_examples
from qafeatures.files import file_hash
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.manifest import (
    EvaluationSet,
    StudyManifest,
    StudyRun,
    Variant,
    run_key,
)
from qafeatures.study.storage.records import CurvePoint, RunRecord, score_lines

PASSAGE = "Ivo sold ripe figs at the harbour."
ASKED = [("Who sold figs?", "Ivo"), ("What did Ivo sell?", "ripe figs"), ("Why did he stop?", "")]
VARIANTS = [Variant(name="baseline"), Variant(name="match", reference="baseline")]


def write_data(path, passage=PASSAGE, articles=8, repeats=6):
    rows = [
        {
            "id": f"{path.stem}-{article}-{number}",
            "title": f"Article {article}",
            "context": passage,
            "question": question,
            "answers": {
                "text": [answer] if answer else [],
                "answer_start": [passage.index(answer)] if answer else [],
            },
        }
        for article in range(articles)
        for number, (question, answer) in enumerate(ASKED * repeats)
    ]
    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return path


def predict(example, right):
    start, end = (example.label or (0, 0)) if right else (len(example.passage) - 8, -1)
    end %= len(example.passage)
    if start == end:
        return {"id": example.id, "answer": "", "start": None, "end": None}
    return {"id": example.id, "answer": example.passage[start:end], "start": start, "end": end}


def make_record(run, examples, skill):
    rng = random.Random(f"{run.variant} {run.seed}")
    return RunRecord(
        run=run,
        config={"seed": run.seed},
        data_hashes={"train": "ab" * 32},
        versions={"torch": "2.14.1"},
        device="cpu",
        parameters=1234,
        examples=400,
        minutes=2.0,
        curve=[
            CurvePoint(
                examples=100 * step,
                minutes=step / 2,
                em=20 * skill * step,
                f1=25 * skill * step,
                avna=70,
                loss=1 / step,
            )
            for step in range(1, 5)
        ],
        answers={
            name: score_lines(found, [predict(one, rng.random() < skill) for one in found])
            for name, found in examples.items()
        },
    )


def make_study(root, variants=VARIANTS, skills=(0.4, 0.9), seeds=(1, 2, 3), **options):
    """A finished study with a selection set, "dev", and a held-out one, "test"."""
    passage = options.pop("passage", PASSAGE)
    paths = {name: write_data(root / f"{name}.jsonl", passage) for name in ("dev", "test")}
    examples = {name: read_examples(path) for name, path in paths.items()}
    runs = [
        StudyRun(variant=variant.name, seed=seed, key=run_key({variant.name: seed}, {}))
        for seed in seeds
        for variant in variants
    ]
    sets = [
        EvaluationSet(name=name, path=str(paths[name]), sha256=file_hash(paths[name]), role=role)
        for name, role in (("dev", "selection"), ("test", "held_out"))
    ]
    plan = {"name": "figs", "margin": 1.0, "evaluation_sets": sets} | options
    folder = StudyFolder(root / "study")
    folder.write_manifest(
        StudyManifest(variants=variants, seeds=seeds, runs=runs, **plan), examples
    )
    skill = {variant.name: skill for variant, skill in zip(variants, skills, strict=True)}
    for run in runs:
        folder.write_record(make_record(run, examples, skill[run.variant]))
    return folder
