"""Running pip, or uv in its place, on the environment that this Python belongs to.

The scripts run this module before any dependency is there, so it needs only the standard library:

    python -m qafeatures.install.installer --editable .
"""

import ast
import importlib
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from importlib.util import find_spec

from qafeatures.errors import UserError

PROBE_SECONDS = 5
#: uv reads none of pip's settings, so each is passed on in the variable that means the same to uv.
UV_VARIABLES = {
    "cert": "SSL_CERT_FILE",
    "constraint": "UV_CONSTRAINT",
    "default-timeout": "UV_HTTP_TIMEOUT",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "index-url": "UV_INDEX_URL",
    "timeout": "UV_HTTP_TIMEOUT",
    "trusted-host": "UV_INSECURE_HOST",
}
#: pip's settings that affect neither what is installed nor where it comes from.
HARMLESS = {
    "config-file",
    "disable-pip-version-check",
    "progress-bar",
    "require-virtualenv",
    "root-user-action",
}


def installed_version(name: str) -> str:
    """The version of the installed package `name`, or "" if it is absent. Nothing is imported."""
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return ""


def install(*arguments: str) -> bool:
    """Run `pip install` with `arguments`, which uv must take too. Return whether it worked."""
    for command, variables in _installers(many="--no-deps" not in arguments):
        if not subprocess.run([*command, *arguments], env={**os.environ, **variables}).returncode:
            importlib.invalidate_caches()
            return True
    return False


def planned_versions(*arguments: str) -> dict[str, str]:
    """The versions that `install(*arguments)` would bring, by package. Nothing is installed."""
    command, variables = next(_installers(many=True))
    report = subprocess.run(
        [*command, "--dry-run", *arguments],
        env={**os.environ, **variables, "NO_COLOR": "1"},
        capture_output=True,
        text=True,
    )
    by_pip = re.findall(r"(\S+)-(\S+)", report.stdout.partition("Would install ")[2].split("\n")[0])
    by_uv = re.findall(r"^ \+ (\S+)==(\S+)", report.stderr, re.MULTILINE)
    return dict(by_pip + by_uv)


def _installers(many: bool) -> Iterator[tuple[list[str], Mapping[str, str]]]:
    """The commands to try in turn, each with the variables that it needs.

    uv is far quicker on `many` packages. If it fails, pip is tried, since pip knows more ways to
    log in and to find certificates.
    """
    uv_install = ["pip", "install", "--python", sys.executable]
    if sys.dont_write_bytecode:  # as pip always does, or every import would compile anew
        uv_install.append("--compile-bytecode")
    if find_spec("pip"):
        if many and find_spec("uv") and (variables := uv_variables(pip_settings())):
            yield [sys.executable, "-m", "uv", *uv_install], variables
        yield [sys.executable, "-m", "pip", "install"], {}
    elif uv := shutil.which("uv"):
        yield [uv, *uv_install], {}
    else:
        raise UserError(
            "this environment has no pip, and uv is not on PATH. "
            "Run `python -m ensurepip`, then this command again."
        )


def pip_settings() -> dict[str, str]:
    """What `pip install` would take from pip's files and variables."""
    command = [sys.executable, "-m", "pip", "config", "list"]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    settings = {}
    for section in ("global.", "install.", ":env:."):  # each overrides those before it
        for line in lines:
            name, _, quoted = line.partition("=")
            if name.startswith(section) and (value := ast.literal_eval(quoted)):
                settings[name.removeprefix(section)] = value
    return settings


def uv_variables(settings: Mapping[str, str]) -> dict[str, str] | None:
    """The variables that give uv pip's `settings`, or None if uv lacks one of them."""
    # pip takes the best version on any index, where uv would stop at the first that has the name.
    variables = {"UV_NO_CONFIG": "1", "UV_INDEX_STRATEGY": "unsafe-best-match"}
    for name, value in settings.items():
        if name in UV_VARIABLES:
            separator = "," if name == "find-links" else " "
            variables[UV_VARIABLES[name]] = separator.join(value.split())
        elif name not in HARMLESS:
            return None
    return variables


def is_offline() -> bool:
    """Whether the installer has been told to use no index."""
    switch = pip_settings().get("no-index") if find_spec("pip") else os.environ.get("UV_OFFLINE")
    return (switch or "").lower() in ("1", "on", "t", "true", "y", "yes")


def is_reachable(url: str) -> bool:
    """Whether `url` answers soon. Behind some firewalls, an installer would wait for minutes."""
    import requests

    try:
        return requests.head(url, timeout=PROBE_SECONDS).ok
    except requests.RequestException:
        return False


if __name__ == "__main__":
    sys.exit(not install(*sys.argv[1:]))
