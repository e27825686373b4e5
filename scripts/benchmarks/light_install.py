"""Another environment, which holds qafeatures but no PyTorch."""

import json
import os
from pathlib import Path

import qafeatures
from qafeatures.files import file_hash
from scripts.benchmarks.reader_jobs import output_of

_DESCRIBE = """
import importlib.util, json, sys, qafeatures
print(json.dumps([sys.prefix, qafeatures.__file__, bool(importlib.util.find_spec("torch"))]))
"""


class LightInstall:
    def __init__(self, python: str) -> None:
        self._python = [python, "-I"]  # or it would import the checkout's qafeatures
        self._prefix, module, has_torch = json.loads(output_of([*self._python, "-c", _DESCRIBE]))
        if has_torch:
            raise SystemExit(f"error: {python} has PyTorch, so it is no light install.")
        if _contents(module) != _contents(qafeatures.__file__):
            raise SystemExit(
                f"error: {python} has other code or readers than this checkout. "
                f"Run `{python} -m pip install --force-reinstall --no-deps .`."
            )

    def command(self, *words: str) -> list[str]:
        return [*self._python, "-m", "qafeatures", *words]

    def size_gb(self) -> float:
        """The files' lengths. Links are not followed, so Python itself is left out."""
        files = (Path(at, name) for at, _, names in os.walk(self._prefix) for name in names)
        return sum(file.lstat().st_size for file in files) / 1e9


def _contents(module: str) -> dict[Path, str]:
    package = Path(module).parent
    patterns = "*.py", "*/*.py", "readers/**/*.onnx", "readers/**/*.json"
    files = (file for pattern in patterns for file in package.glob(pattern))
    return {file.relative_to(package): file_hash(file) for file in files}
