import os
import sys

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's own state. One thread is quickest for tiny models."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QAFEATURES_CACHE", os.fspath(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", os.fspath(tmp_path_factory.mktemp("state")))
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(autouse=True)
def denormals_again():
    """A command that trains flushes denormal floats in its process, which Hypothesis refuses."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """A tiny trained model with pretrained vectors and a match feature."""
    from tests.tiny import train

    return train("bidaf/exact_match", tmp_path_factory.mktemp("trained") / "run") / "model.tar.gz"
