"""Fetching published files. A file gets its name only once it is whole and checked."""

from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from qafeatures.errors import UserError
from qafeatures.files import file_hash

TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class RemoteFile:
    """A published file, with the hash that a download of it must have."""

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
    """Download a file, going on from where an earlier download of it broke off.

    Args:
        remote: The file to fetch.
        folder: Where it is saved, under its own name.

    Returns:
        False if the file was there already.
    """
    import requests

    target, partial = folder / remote.name, folder / f".{remote.name}.partial"
    if target.exists():
        if file_hash(target) == remote.sha256:
            return False
        raise UserError(
            f"{target} is not the published file. Move or delete it, then run this command again."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        source = _append_from_any_source(remote, partial)
    except requests.RequestException as error:
        resumes = ", which goes on from where it broke off" if partial.exists() else ""
        raise UserError(
            f"could not download {remote.url} ({_cause(error)}). Check the connection and run "
            f"this command again{resumes}, or fetch it another way and save it as {target}."
        ) from error
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise UserError(
            f"could not write {target} ({error.strerror}). Free some space, or choose another "
            "folder with --output."
        ) from error
    if file_hash(partial) != remote.sha256:
        partial.unlink()
        raise UserError(
            f"what {source} sent fails its checksum, so it was not kept. "
            "Run this command again; if it fails again, a proxy may be changing the file."
        )
    partial.replace(target)
    return True


def _append_from_any_source(remote: RemoteFile, partial: Path) -> str:
    """Complete `partial` from the hub, or else from the makers. Return the source's name."""
    import requests
    from huggingface_hub import hf_hub_url

    if remote.repository:
        try:
            _append(hf_hub_url(remote.repository, remote.name), partial)
            return remote.repository
        except requests.RequestException:
            print(f"Hugging Face did not send {remote.name}, so trying its makers.", flush=True)
    _append(remote.url, partial)
    return remote.url


def _append(url: str, partial: Path) -> None:
    """Fetch the bytes that `partial` lacks. The hub's own client does not resume across runs."""
    import requests
    from tqdm import tqdm

    have = partial.stat().st_size if partial.exists() else 0
    # A range counts the bytes as they are sent, so they must not be compressed.
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is lacking
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:  # the server sends the whole file
            have = 0
        length = response.headers.get("Content-Length")
        total = have + int(length) if length else None
        with (
            partial.open("ab" if have else "wb") as file,
            tqdm(total=total, initial=have, unit="B", unit_scale=True) as progress,
        ):
            for chunk in response.iter_content(_CHUNK_BYTES):
                progress.update(file.write(chunk))


def _cause(error: BaseException) -> str:
    """The innermost error's message, which requests buries under two wrappers."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
