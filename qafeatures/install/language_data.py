"""Installing language data: spaCy's English pipelines, and NLTK's tagger and WordNet.

Each comes from its makers, or from conda-forge on a machine that reaches only package mirrors.
"""

import json
import os
import pickle
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qafeatures.errors import UserError
from qafeatures.files import write_text
from qafeatures.install.installer import install, installed_version, is_reachable
from qafeatures.install.wheels import pack_wheel

SOURCES = ("auto", "makers", "conda-forge")
SMALL_PIPELINE = "en_core_web_sm"
LARGE_PIPELINE = "en_core_web_lg"
#: Tags and vectors change between releases, and scores with them.
PIPELINE_VERSION = "3.8.0"
NLTK_TAGGER = "averaged_perceptron_tagger_eng"


def has_pipeline(name: str) -> bool:
    """Whether the spaCy pipeline `name` is installed at `PIPELINE_VERSION`."""
    return installed_version(name) == PIPELINE_VERSION


def install_pipeline(name: str, source: str) -> None:
    """Install a spaCy pipeline as an ordinary Python package.

    Args:
        name: The pipeline, such as "en_core_web_sm".
        source: One of `SOURCES`.
    """
    from spacy import about

    release = f"{name}-{PIPELINE_VERSION}"
    if use_makers(source, about.__download_url__.removesuffix("/download")):
        url = f"{about.__download_url__}/{release}/{release}-py3-none-any.whl"
        if not install("--no-deps", url):
            raise UserError(
                f"could not download {name} from its makers. Run this command again, "
                "or add `--source conda-forge`."
            )
        return
    by_hand = f"`pip install` the {name} {PIPELINE_VERSION} wheel from https://spacy.io/models/en"
    with conda_forge_package(f"spacy-model-{name}={PIPELINE_VERSION}", by_hand) as folder:
        wheel = pack_wheel(find_unpacked(folder, f"{release}.dist-info"), folder)
        if not install("--no-deps", "--quiet", "--no-cache-dir", str(wheel)):
            raise UserError(
                f"could not install {name}. Mend the cause given above, and run this command again."
            )


def nltk_folder() -> Path:
    """A folder that NLTK searches with no setting, and that goes when the environment goes."""
    return Path(sys.prefix, "nltk_data")


def make_private(folder: Path) -> None:
    """Keep others from writing to `folder`. Umask 002 lets them, and NLTK then refuses it."""
    for path in (folder, *folder.rglob("*")) if folder.exists() else ():
        status = path.lstat()
        open_to_others = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not path.is_symlink()
        if open_to_others and os.name == "posix" and status.st_uid == os.geteuid():
            path.chmod(status.st_mode & ~(stat.S_IWGRP | stat.S_IWOTH))


def has_tagger_and_wordnet() -> bool:
    """Whether NLTK finds both, in any of its folders."""
    return _is_found(f"taggers/{NLTK_TAGGER}/") and _is_found("corpora/wordnet/")


def _is_found(resource: str) -> bool:
    import nltk

    try:
        nltk.data.find(resource)
    except LookupError:
        return False
    return True


def install_tagger_and_wordnet(source: str) -> None:
    """Install both into `nltk_folder()`. `source` is one of `SOURCES`."""
    from nltk.downloader import Downloader

    if use_makers(source, Downloader.DEFAULT_URL):
        if not Downloader().download([NLTK_TAGGER, "wordnet"], download_dir=str(nltk_folder())):
            raise UserError(
                "NLTK could not download its data. Run this command again, "
                "or add `--source conda-forge`."
            )
        make_private(nltk_folder())
        return
    print("  conda-forge has all of NLTK's data as one 500 MB package: this takes minutes.")
    by_hand = f"point NLTK_DATA at a folder that holds NLTK's {NLTK_TAGGER} and wordnet"
    with conda_forge_package("nltk_data", by_hand) as folder:
        install_unpacked(folder, nltk_folder())


def install_unpacked(package: Path, target: Path) -> None:
    """Copy the tagger and WordNet from `package` to `target`, each whole or not at all."""
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target) as staging:
        tagger, wordnet = Path(staging, NLTK_TAGGER), Path(staging, "wordnet")
        convert_tagger(find_unpacked(package, "averaged_perceptron_tagger.pickle"), tagger)
        shutil.copytree(
            find_unpacked(package, "corpora/wordnet"), wordnet, copy_function=shutil.copyfile
        )
        for kind, staged in (("taggers", tagger), ("corpora", wordnet)):
            final = target / kind / staged.name
            if not final.exists():
                final.parent.mkdir(exist_ok=True)
                staged.chmod(0o755)  # the package's own mode may be read-only
                staged.rename(final)
    make_private(target)


class _PlainDataUnpickler(pickle.Unpickler):
    """Loads dicts, numbers, strings and sets, and so can run no code."""

    def find_class(self, module: str, name: str) -> type:
        if module in ("builtins", "__builtin__") and name == "set":
            return set
        raise UserError(f"the tagger's file asks for {module}.{name}. Try `--source makers`.")


def convert_tagger(pickled: Path, folder: Path) -> None:
    """Rewrite the tagger's old pickle as the three JSON files that current NLTK reads."""
    with pickled.open("rb") as file:
        weights, tagdict, classes = _PlainDataUnpickler(file).load()
    for part, value in (("weights", weights), ("tagdict", tagdict), ("classes", sorted(classes))):
        write_text(folder / f"{NLTK_TAGGER}.{part}.json", json.dumps(value))


def use_makers(source: str, url: str) -> bool:
    """Whether to download from the makers, whose site has `url`."""
    if source != "auto":
        return source == "makers"
    if not is_reachable(url):
        print("  The makers' site does not answer, so trying conda-forge.", flush=True)
        return False
    return True


@contextmanager
def conda_forge_package(spec: str, by_hand: str) -> Iterator[Path]:
    """Yield a temporary folder somewhere below which the package `spec` lies unpacked.

    `by_hand` tells a user who has neither micromamba nor conda what else to do.
    """
    program = shutil.which("micromamba") or shutil.which("conda")
    if program is None:
        raise UserError(
            f"fetching {spec} from conda-forge needs micromamba or conda on PATH. "
            f"Install one and run this command again, or {by_hand}."
        )
    print(f"  Fetching {spec} with {Path(program).name} ...", flush=True)
    with tempfile.TemporaryDirectory(prefix="qafeatures-") as folder:
        cache = Path(folder, "packages")
        command = [program, "create", "--yes", "--quiet", "--download-only", "--no-deps"]
        command += ["--prefix", str(Path(folder, "unused"))]
        command += ["--override-channels", "--channel", "conda-forge", spec]
        if subprocess.run(command, env={**os.environ, "CONDA_PKGS_DIRS": str(cache)}).returncode:
            raise UserError(
                f"{Path(program).name} could not fetch {spec} from conda-forge. Check the "
                f"connection and the free disk space and run this command again, or {by_hand}."
            )
        yield cache


def find_unpacked(folder: Path, pattern: str) -> Path:
    """The first path below `folder` that matches `pattern`."""
    for path in folder.rglob(pattern):
        return path
    raise UserError(f"conda-forge's package holds no {pattern}. Try `--source makers`.")
