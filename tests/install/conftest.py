import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from qafeatures.install import installer


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server(tmp_path):
    """The address at which `tmp_path` is served."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}/"
        running.shutdown()


@pytest.fixture(params=["pip", "uv"])
def site(request, tmp_path, monkeypatch):
    """The folder that each real installer installs into. It sees only the wheels in `tmp_path`."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    command = [sys.executable, "-m", "pip", "--isolated", "install", "--upgrade"]
    if request.param == "uv":
        pytest.importorskip("uv")
        command = [sys.executable, "-m", "uv", "pip", "install", "--no-config"]
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
        command += ["--python", sys.executable]
    command += ["--no-index", "--find-links", str(tmp_path)]

    def installers(many):
        yield command, {}

    def run(arguments, **options):
        target = [] if "--target" in arguments else ["--target", str(site)]
        return subprocess.run([*arguments, *target], **options)

    monkeypatch.setattr(installer, "_installers", installers)
    monkeypatch.setattr(installer, "pip_settings", dict)
    monkeypatch.setattr(installer, "subprocess", SimpleNamespace(run=run))
    return site
