import pytest

from qafeatures.runtime.reader import Reader
from tests.serving.running import EXPORT, running


@pytest.fixture(scope="session")
def reader():
    return Reader(EXPORT / "reader", threads=4)


@pytest.fixture(scope="module")
def client(reader):
    with running(reader, "<b>tiny</b>", hosts=["Reader.test:443"]) as client:
        yield client
