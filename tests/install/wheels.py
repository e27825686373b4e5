"""Toy packages, as installed folders and as wheels."""

import hashlib

from qafeatures.install.wheels import pack_wheel


def write_package(folder, name, version, *requirements):
    """Install a package by hand, and return its `.dist-info` folder."""
    metadata = folder / f"{name}-{version}.dist-info"
    metadata.mkdir(parents=True)
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {requirement}" for requirement in requirements]
    (metadata / "METADATA").write_text("\n".join(lines) + "\n")
    (metadata / "WHEEL").write_text(
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    (metadata / "RECORD").write_text(f"{metadata.name}/METADATA,,\n{metadata.name}/WHEEL,,\n")
    (folder / name).mkdir()
    (folder / name / "__init__.py").write_text("import gone\nANSWER = 41\n")
    (folder / name / "scripts.py").write_text("")
    return metadata


def write_wheel(folder, name, version, *requirements):
    """Put a wheel in `folder`, and return its SHA-256."""
    metadata = write_package(folder / "sources" / f"{name}-{version}", name, version, *requirements)
    return hashlib.sha256(pack_wheel(metadata, folder).read_bytes()).hexdigest()
