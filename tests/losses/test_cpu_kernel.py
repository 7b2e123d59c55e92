"""The CPU's kernel among threads and processes. Its first call is in tests/integration."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from cpc.losses import cpc_loss


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def rows_and_gradient(shape, soft=False, seed=0):
    generator = torch.Generator().manual_seed(seed)
    logits = (3 * torch.randn(shape, generator=generator)).requires_grad_()
    target = torch.rand(shape, generator=generator)
    loss = cpc_loss(logits, target / shape[1] if soft else target.argmax(1), reduction="none")
    return loss.detach(), torch.autograd.grad(loss.sum(), logits)[0]


@pytest.mark.parametrize("shape", [(20_001, 10), (1501, 100), (33, 5000)])
@pytest.mark.parametrize("soft", [False, True])
def test_the_number_of_threads_changes_no_bit(set_threads, shape, soft):
    set_threads(1)
    alone = rows_and_gradient(shape, soft)
    set_threads(3)
    torch.testing.assert_close(rows_and_gradient(shape, soft), alone, rtol=0, atol=0)


def test_callers_in_several_threads_do_not_disturb_each_other():
    def call(seed):
        return rows_and_gradient((200, 700), seed=seed)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(call, range(12)))
    torch.testing.assert_close(together, [call(seed) for seed in range(12)], rtol=0, atol=0)


def total(shape):
    torch.set_num_threads(1)  # as a DataLoader's worker does, since OpenMP does not survive a fork
    return rows_and_gradient(shape)[0].double().sum().item()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_forked_worker_may_call_it_after_its_parent_used_threads(set_threads):
    set_threads(2)
    expected = rows_and_gradient((200, 700))[0].double().sum().item()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(total, [(200, 700)]).get(timeout=120) == expected
