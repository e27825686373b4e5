import pytest
import torch

from qafeatures.errors import SetupError
from qafeatures.models import hardware
from qafeatures.models.hardware import choose_device, seed_device, share_threads, usable_gpus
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


def test_a_full_gpu_does_not_decide_for_the_others(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    for trial in "gpu_fault", "_fault_elsewhere":
        monkeypatch.setattr(hardware, trial, {0: "out of memory", 3: "out of memory"}.get)
    assert (choose_device(None), usable_gpus()) == (1, [1, 2])
    said = capsys.readouterr().err
    assert "GPU 3 cannot be used: out of memory" in said and "Using the CPU" not in said


@pytest.mark.slow
def test_a_study_tries_a_gpu_in_another_process():
    assert hardware._fault_elsewhere(64).startswith("torch finds")


def test_a_cpu_build_on_a_machine_with_a_gpu_says_so(monkeypatch, capsys):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(hardware.shutil, "which", lambda name: name)
    assert choose_device(None) == -1
    assert "is a CPU build" in capsys.readouterr().err


def test_the_gpu_in_use_is_the_one_seeded(monkeypatch):
    first, second = (torch.Generator().manual_seed(0) for _ in range(2))
    monkeypatch.setattr(torch.cuda, "default_generators", (first, second))
    seed_device(torch.device("cuda", 1), 7)
    assert (first.initial_seed(), second.initial_seed(), torch.initial_seed()) == (0, 7, 7)
