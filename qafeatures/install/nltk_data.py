"""NLTK's data: the tagger and WordNet, and the folder that allennlp-models looks for."""

import json
import os
import pickle
import shutil
import stat
import sys
import tempfile
from pathlib import Path

from qafeatures.errors import UserError
from qafeatures.files import write_text
from qafeatures.install.sources import conda_forge_package, find_unpacked, use_makers

TAGGER = "averaged_perceptron_tagger_eng"
PUNKT_NOTE = """\
Made by `qafeatures setup`. This folder holds no model.

allennlp-models looks for it whenever an `allennlp` command starts, and starts two downloads if it
is missing. NLTK 3.9 and later read their sentence splitter from punkt_tab, never from here.
"""


def data_folder() -> Path:
    """A folder that NLTK searches with no setting, and that goes when the environment goes."""
    return Path(sys.prefix, "nltk_data")


def make_private(folder: Path) -> None:
    """NLTK refuses data that others can write to, which under umask 002 is all that is made."""
    for path in (folder, *folder.rglob("*")) if folder.exists() else ():
        status = path.lstat()
        open_to_others = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not path.is_symlink()
        if open_to_others and os.name == "posix" and status.st_uid == os.geteuid():
            path.chmod(status.st_mode & ~(stat.S_IWGRP | stat.S_IWOTH))


def has_punkt_folder() -> bool:
    return (data_folder() / "tokenizers" / "punkt").is_dir()


def make_punkt_folder() -> None:
    """Keep `allennlp` off the network: see `PUNKT_NOTE`."""
    write_text(data_folder() / "tokenizers" / "punkt" / "README.qafeatures", PUNKT_NOTE)
    make_private(data_folder())


def has_tagger_and_wordnet() -> bool:
    return _is_found(f"taggers/{TAGGER}/") and _is_found("corpora/wordnet/")


def _is_found(resource: str) -> bool:
    import nltk

    try:
        nltk.data.find(resource)
    except LookupError:
        return False
    return True


def install_tagger_and_wordnet(source: str) -> None:
    from nltk.downloader import Downloader

    if use_makers(source, Downloader.DEFAULT_URL):
        if not Downloader().download([TAGGER, "wordnet"], download_dir=str(data_folder())):
            raise UserError(
                "NLTK could not download its data. Run this command again, "
                "or add `--source conda-forge`."
            )
        make_private(data_folder())
        return
    print("  conda-forge has all of NLTK's data as one 500 MB package: this takes minutes.")
    by_hand = f"point NLTK_DATA at a folder that holds NLTK's {TAGGER} and wordnet"
    with conda_forge_package("nltk_data", by_hand) as folder:
        install_unpacked(folder, data_folder())


def install_unpacked(package: Path, target: Path) -> None:
    """Take the tagger and WordNet from conda-forge's package. Each arrives whole or not at all."""
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target) as staging:
        tagger, wordnet = Path(staging, TAGGER), Path(staging, "wordnet")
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
        write_text(folder / f"{TAGGER}.{part}.json", json.dumps(value))
