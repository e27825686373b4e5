import functools

import pytest

from tests.models.encoders.tiny_encoders import save_encoder


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A function from a type of model to the folder of a tiny one."""

    @functools.cache
    def folder(kind="bert", head=False):
        return save_encoder(tmp_path_factory.mktemp(kind), kind, head)

    return folder
