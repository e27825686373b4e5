import pytest
import torch

from qafeatures.models.hardware import share_threads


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
