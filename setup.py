"""setup.cfg describes the package. This adds the files that `qafeatures init` copies."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithStarterFiles(build_py):
    """Symbolic links would do, but a clone on Windows has none."""

    def run(self):
        super().run()
        starter = Path(self.build_lib, "qafeatures", "install", "starter")
        shutil.rmtree(starter, ignore_errors=True)
        for folder in "training_config", "sample_data":
            shutil.copytree(folder, starter / folder, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(".allennlp_plugins", starter)


setup(cmdclass={"build_py": BuildWithStarterFiles})
