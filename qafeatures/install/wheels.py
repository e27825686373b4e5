"""Building the wheels that `setup` installs in place of published ones.

AllenNLP's last release does not import beside current libraries, and its pins do not resolve. So
its wheels are fetched by hash, edited as `allennlp_patch.toml` says, and packed again under a local
version. The installer then treats them like any other wheel.
"""

import base64
import hashlib
import re
import shutil
import tomllib
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from qafeatures.errors import UserError
from qafeatures.install.installer import install, installed_version, is_offline

PATCH_FILE = Path(__file__).with_name("allennlp_patch.toml")
#: The files that an installer adds to a `.dist-info` folder, or writes anew.
_INSTALLER_FILES = {"INSTALLER", "RECORD", "REQUESTED", "direct_url.json"}


@dataclass(frozen=True)
class WheelPatch:
    """One table of the patch file, which documents the fields."""

    name: str
    version: str
    sha256: str
    unneeded: Sequence[str] = ()
    omitted: Sequence[str] = ()
    edits: Sequence[Mapping] = ()

    @property
    def local_version(self) -> str:
        digest = hashlib.sha256(repr(astuple(self)).encode()).hexdigest()
        # The letter keeps a digest of digits alone from being normalised as a number.
        return f"{self.version}+qafeatures.p{digest[:7]}"

    def is_installed(self) -> bool:
        return installed_version(self.name) == self.local_version


def read_patches() -> list[WheelPatch]:
    """The tables of `allennlp_patch.toml`, one for each wheel."""
    tables = tomllib.loads(PATCH_FILE.read_text(encoding="utf-8"))
    return [WheelPatch(name, **table) for name, table in tables.items()]


def has_allennlp() -> bool:
    """Whether AllenNLP is installed with this release's patch."""
    return all(patch.is_installed() for patch in read_patches() if patch.name == "allennlp")


def build_patched_wheels(patches: Sequence[WheelPatch], folder: Path) -> list[Path]:
    """Fetch the published wheels, check their hashes, and write the patched ones.

    Args:
        patches: The wheels to build.
        folder: An empty folder, which gets the wheels and their unpacked files.
    """
    if not patches:
        return []
    pins = [f"{patch.name}=={patch.version}" for patch in patches]
    lines = [
        f"{pin} --hash=sha256:{each.sha256}\n" for pin, each in zip(pins, patches, strict=True)
    ]
    requirements, published = folder / "published.txt", folder / "published"
    requirements.write_text("".join(lines), encoding="utf-8")
    # uv cannot download a wheel, but like pip it can check one and unpack it into a folder.
    checks = "--require-hashes", "--only-binary=:all:", "--no-deps"
    if not install(*checks, "--quiet", "--target", str(published), "-r", str(requirements)):
        remedy = "Mend the cause given above"
        if is_offline():
            remedy = f"Add to the wheels at hand with `pip download --no-deps {' '.join(pins)}`"
        raise UserError(
            f"could not fetch AllenNLP's wheels. {remedy}, then run this command again."
        )
    return [_build(patch, published, folder) for patch in patches]


def _build(patch: WheelPatch, published: Path, folder: Path) -> Path:
    """The edits are made in a copy, since uv links the files that it installs to its cache."""
    package = patch.name.replace("-", "_")
    metadata = folder / f"{package}-{patch.local_version}.dist-info"
    shutil.copytree(published / f"{package}-{patch.version}.dist-info", metadata)
    shutil.copytree(published / package, folder / package)
    for name in patch.omitted:
        (folder / name).unlink()
    for edit in patch.edits:
        for name in edit["files"]:
            source = (folder / name).read_text(encoding="utf-8")
            if source.count(edit["old"]) != 1:
                raise ValueError(f"{edit['old']!r} does not stand exactly once in {name}")
            (folder / name).write_text(source.replace(edit["old"], edit["new"]), encoding="utf-8")
    text = (metadata / "METADATA").read_text(encoding="utf-8")
    (metadata / "METADATA").write_text(_corrected_metadata(text, patch), encoding="utf-8")
    return pack_wheel(metadata, folder)


def _corrected_metadata(text: str, patch: WheelPatch) -> str:
    """Give the local version, drop the unneeded requirements, and lift the rest's upper bounds."""

    def corrected(line: re.Match) -> str:
        requirement = Requirement(line[1])
        if canonicalize_name(requirement.name) in patch.unneeded:
            return ""
        floors = [each for each in requirement.specifier if each.operator in (">", ">=", "==")]
        requirement.specifier = SpecifierSet(",".join(map(str, floors)).replace("==", ">="))
        return f"Requires-Dist: {requirement}\n"

    text = text.replace(f"\nVersion: {patch.version}\n", f"\nVersion: {patch.local_version}\n", 1)
    return re.sub(r"^Requires-Dist: (.*)\n", corrected, text, flags=re.MULTILINE)


def pack_wheel(metadata: Path, folder: Path) -> Path:
    """Pack a pure-Python package as a wheel, so that an installer can own its files.

    Args:
        metadata: The package's `.dist-info` folder, which lies beside the package's own.
        folder: Where the wheel is written.
    """
    package = metadata.with_name(metadata.name.partition("-")[0])
    files = [path for path in package.rglob("*") if path.suffix != ".pyc"]
    files += [path for path in metadata.rglob("*") if path.name not in _INSTALLER_FILES]
    wheel, record = folder / f"{metadata.stem}-py3-none-any.whl", []
    with zipfile.ZipFile(wheel, "w", strict_timestamps=False) as archive:
        for path in filter(Path.is_file, files):
            name = path.relative_to(metadata.parent).as_posix()
            archive.write(path, name)
            with path.open("rb") as file:
                digest = base64.urlsafe_b64encode(hashlib.file_digest(file, "sha256").digest())
            record.append(f"{name},sha256={digest.decode().rstrip('=')},{path.stat().st_size}\n")
        archive.writestr(f"{metadata.name}/RECORD", "".join(record) + f"{metadata.name}/RECORD,,\n")
    return wheel
