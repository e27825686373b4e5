import pytest
import torch

from qafeatures.errors import SetupError
from qafeatures.models.hardware import seed_device, share_threads
from tests.tiny import train


@pytest.fixture
def six_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(6)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(("processes", "threads"), [(1, 6), (2, 3), (4, 1), (8, 1)])
def test_processes_divide_the_threads(six_threads, monkeypatch, processes, threads):
    monkeypatch.delenv("OMP_NUM_THREADS")
    share_threads(processes)
    assert torch.get_num_threads() == threads


def test_a_count_that_the_user_set_is_kept(six_threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "6")
    share_threads(2)
    assert torch.get_num_threads() == 6


def test_a_gpu_that_is_listed_but_cannot_start(tmp_path, monkeypatch, capsys):
    def start():
        raise RuntimeError("The NVIDIA driver is too old (found version 11040). Please update it.")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "_lazy_init", start)
    with pytest.raises(SetupError, match=r"GPU 0 cannot be used: .*too old.*-1 for the CPU"):
        train("bidaf/baseline", tmp_path / "named", {"trainer.cuda_device": 0})
    run = train("bidaf/baseline", tmp_path / "run", {"trainer.cuda_device": None})
    assert (run / "model.tar.gz").exists()
    assert capsys.readouterr().err.count("Using the CPU, since GPU 0 cannot be used") == 1


def test_the_gpu_in_use_is_the_one_seeded(monkeypatch):
    first, second = (torch.Generator().manual_seed(0) for _ in range(2))
    monkeypatch.setattr(torch.cuda, "default_generators", (first, second))
    seed_device(torch.device("cuda", 1), 7)
    assert (first.initial_seed(), second.initial_seed(), torch.initial_seed()) == (0, 7, 7)
