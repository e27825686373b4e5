"""Studies in memory, whose runs' scores are drawn around known true values."""

import zlib
from itertools import product
from pathlib import Path

import numpy as np

from qafeatures.study.planning.jobs import Job, Scoring
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import (
    Design,
    EvaluationSet,
    StudyManifest,
    StudyRun,
    Variant,
)
from qafeatures.study.storage.records import CurvePoint, Questions, RunRecord, StoredAnswers

#: Each is one question here, which gives the article term 24 degrees of freedom.
ARTICLES = 25
LADDER = {"ladder": True, "seeds": list(range(1, 17))}
QUESTIONS = Questions(
    ids=[str(number) for number in range(ARTICLES)],
    documents=list(range(ARTICLES)),
    question_words=["who"] * ARTICLES,
    answer_lengths=[1] * ARTICLES,
    overlaps=[50] * ARTICLES,
)


class Invented:
    """A baseline "v0" and its variants. `truth(run, set)` is a run's expected F1, less 50.

    `spreads` holds each variant's standard deviation between seeds, and `sample` that of an effect
    which all variants share through their seed. A world's runs are the same in any order.
    """

    def __init__(self, truth, spreads=(0.5, 0.5), sample=0, world=0, sets=("test",), **design):
        self.truth, self.spreads, self.sample, self.world = truth, spreads, sample, world
        variants = [
            Variant(name=f"v{n}", reference="v0" if n else None) for n in range(len(spreads))
        ]
        given = {"name": "invented", "variants": variants, "seeds": [1, 2, 3], "margin": 1}
        design = Design(**given | {"tuning_seed": 99 if "tune" in design else None} | design)
        seeds = [99] * bool(design.tune) + design.seeds
        places = product(
            seeds, design.every_size, design.variants, range(len(design.grid)) or [None]
        )
        runs = [
            StudyRun(
                variant=variant.name, seed=seed, size=size, setting=setting, key=f"{number:064}"
            )
            for number, (seed, size, variant, setting) in enumerate(places)
            if seed != 99 or not variant.rescores
        ]
        roles = {"validation": "selection"} | dict.fromkeys(sets, "held_out")
        sets = [
            EvaluationSet(name=name, path=name, sha256=f"{number:x}" * 64, role=role)
            for number, (name, role) in enumerate(roles.items())
        ]
        self.manifest = StudyManifest(**dict(design), evaluation_sets=sets, runs=runs)

    def started(self):
        names = (each.name for each in self.manifest.evaluation_sets)
        return Study(self.manifest, dict.fromkeys(names, QUESTIONS), {}, {}, [])

    def finished(self):
        """With the runs that the study asks for, and no others."""
        study = self.started()
        while wanted := Standing(study).wanted():
            study.records.update({run: self.record(run) for run in wanted})
        return study

    def complete(self):
        """With every run that it could ask for."""
        study = self.started()
        study.records.update({run: self.record(run) for run in self.manifest.runs})
        return study

    def jobs(self):
        jobs = {}
        for run in self.manifest.runs:
            name = (
                f"{self.manifest.variant(run.variant).trained}-{run.size}-{run.setting}-{run.seed}"
            )
            job = jobs.setdefault(name, Job({}, Path(name), [], [], {}, {}, Path(), []))
            job.scorings.append(Scoring(run, {}, {}, bool(job.scorings)))
        return list(jobs.values())

    def record(self, run):
        trained = self.manifest.variant(run.variant).trained
        place = [variant.name for variant in self.manifest.variants].index(trained)
        luck = self.spreads[place] * self._normal(1, trained, run.size, run.setting, run.seed)
        luck += self.sample * self._normal(1, run.size, run.seed)
        answers = {}
        for name in (each.name for each in self.manifest.sets_of(run)):
            f1 = (
                50
                + self.truth(run, name)
                + luck
                + self._normal(ARTICLES, run.variant, run.size, name)
            )
            flags, zeros = "1" * ARTICLES, [0] * ARTICLES
            answers[name] = StoredAnswers.model_construct(
                em=flags, f1=f1.tolist(), avna=flags, starts=zeros, lengths=zeros, errors=[]
            )
        curve = [CurvePoint(examples=100, minutes=1, em=40, f1=f1.mean(), avna=100)]
        costs = {"parameters": 1, "examples": 100, "minutes": 1.0, "device": "none"}
        known = {"config": {"variant": run.variant}, "data_hashes": {}, "versions": {}}
        return RunRecord.model_construct(run=run, curve=curve, answers=answers, **costs, **known)

    def _normal(self, count, *about):
        seed = [self.world, zlib.crc32(repr(about).encode())]
        return np.random.default_rng(seed).normal(size=count)
