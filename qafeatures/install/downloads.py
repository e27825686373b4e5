"""Fetching SQuAD and GloVe. A file gets its name only once it is whole and checked."""

import errno
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from qafeatures.errors import UserError
from qafeatures.files import file_hash

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class RemoteFile:
    url: str
    sha256: str
    #: A Hugging Face repository that has the same file, and is tried before `url`.
    repository: str | None = None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def _squad(name: str, sha256: str) -> RemoteFile:
    return RemoteFile(f"https://rajpurkar.github.io/SQuAD-explorer/dataset/{name}.json", sha256)


CATALOGUE = {
    "squad1": (
        _squad("train-v1.1", "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955"),
        _squad("dev-v1.1", "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9"),
    ),
    "squad2": (
        _squad("train-v2.0", "68dcfbb971bd3e96d5b46c7177b16c1a4e7d4bdef19fb204502738552dede002"),
        _squad("dev-v2.0", "80a5225e94905956a6446d296ca1093975c4d3b3260f1d6c8f68bc2ab77182d8"),
    ),
    "glove": (
        RemoteFile(
            "https://nlp.stanford.edu/data/glove.840B.300d.zip",
            "c06db255e65095393609f19a4cfca20bf3a71e20cc53e892aafa490347e3849f",
            "stanfordnlp/glove",
        ),
    ),
}


def fetch(remote: RemoteFile, folder: Path) -> bool:
    """Put `remote` in `folder`. Return False if it was there already."""
    import pooch
    import requests

    target = folder / remote.name
    if target.exists():
        if file_hash(target) == remote.sha256:
            return False
        raise UserError(
            f"{target} is not the published file. Move or delete it, then run this command again."
        )
    unfinished = folder / f".{remote.name}.download"
    arrived, source = unfinished / remote.name, remote.repository
    try:
        unfinished.mkdir(parents=True, exist_ok=True)
        if not (source and _from_hub(source, arrived)):
            source = remote.url
            pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)(source, arrived, None)
        if file_hash(arrived) != remote.sha256:
            raise UserError(
                f"what {source} sent fails its checksum, so it was not kept. "
                "Run this command again; if it fails again, a proxy may be changing the file."
            )
        arrived.replace(target)
    except requests.RequestException as error:
        raise UserError(
            f"could not download {remote.url} ({_cause(error)}). Check the connection and run "
            f"this command again, or fetch it another way and save it as {target}."
        ) from error
    except OSError as error:
        raise UserError(
            f"could not write {target} ({error.strerror}). Free some space, or choose another "
            "folder with --output."
        ) from error
    finally:
        if target.exists() or not _resumable(unfinished):
            shutil.rmtree(unfinished, ignore_errors=True)
    return True


def _from_hub(repository: str, path: Path) -> bool:
    """False if nothing came. What a cut connection brought stays beside `path`, to go on from."""
    os.environ.setdefault("HF_HUB_DISABLE_XET", "1")  # only plain HTTP goes on from half a file
    import huggingface_hub

    before = _resumable(path.parent)
    try:
        huggingface_hub.hf_hub_download(repository, path.name, local_dir=path.parent, token=False)
    except (OSError, RuntimeError) as error:  # the second is hf_xet's
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        if _resumable(path.parent) > before:
            raise UserError(
                f"the download of {path.name} broke off ({_cause(error)}). Run this command "
                "again, and it goes on from there."
            ) from error
        print(f"Hugging Face did not send {path.name}, so trying its makers' site.", flush=True)
        return False
    return True


def _resumable(folder: Path) -> int:
    return sum(each.stat().st_size for each in folder.rglob("*.incomplete"))


def _cause(error: BaseException) -> str:
    """The innermost error's words, which requests buries under two wrappers."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
