"""Released import paths that have moved since, and the import hook that keeps them working."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

#: Below `qafeatures`: each old module, then the module that it now is, then any that took a part.
MODULES = {
    "data.preparation": ["text.preparation"],
    "features.frequency": ["features.indexers"],
    "features.match": ["features.indexers"],
    "features.precomputed": ["features.indexers"],
    "features.spelling": ["features.indexers", "features.embedders", "values.spelling"],
    "features.tags": ["features.indexers", "values.tags"],
    "features.words": ["features.indexers", "values.words"],
    "study.analysis": ["study.statistics.analysis", "study.statistics.scores"],
    "study.breakdowns": ["study.statistics.breakdowns"],
    "study.cluster": ["study.execution.cluster", "study.execution.slurm"],
    "study.definition": ["study.planning.definition"],
    "study.folder": ["study.storage.folder"],
    "study.inputs": ["training.inputs"],
    "study.isolation": ["study.execution.isolation"],
    "study.jobs": ["study.planning.jobs"],
    "study.learning": ["study.statistics.learning"],
    "study.local": ["study.execution.local"],
    "study.options": ["commands.study"],
    "study.plan": ["study.planning.planner", "study.planning.configs"],
    "study.preload": ["study.execution.preload", "study.planning.own_code"],
    "study.progress": ["study.execution.progress", "study.execution.dry_run"],
    "study.records": [
        "study.storage.records",
        "files",
        "study.storage.fields",
        "study.storage.keys",
        "study.storage.manifest",
        "study.storage.questions",
    ],
    "study.report.wording": ["study.report.phrases", "study.report.notes", "study.report.terminal"],
    "study.run": ["study.execution.worker"],
    "study.runner": ["study.execution.conductor"],
    "study.schema": ["study.planning.schema"],
    "study.subcommand": ["subcommands.study"],
    "text.annotator": ["data.annotators", "text.tagger"],
    "text.nltk_annotator": ["data.annotators"],
    "text.spacy_annotator": ["data.annotators"],
}
#: By old module: each old name, and its new one.
NAMES = {
    "study.progress": {"Progress": "Tally"},
    "study.records": {"Record": "RunRecord"},
    "study.schema": {"Change": "ConfigChange"},
}


class MovedModules(MetaPathFinder, Loader):
    """An old path gives the new module itself, so nothing is defined or registered twice."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, old = name.partition(".")
        return ModuleSpec(name, self) if package == __package__ and old in MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.partition(".")[2]
        new, *parts = (importlib.import_module(f"{__package__}.{each}") for each in MODULES[old])
        for part in parts:
            for name, value in vars(part).items():
                if not name.startswith("_"):
                    vars(new).setdefault(name, value)
        for name, renamed in NAMES.get(old, {}).items():
            setattr(new, name, getattr(new, renamed))
        sys.modules[module.__name__] = new
