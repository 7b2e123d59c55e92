"""Two DistributedDataParallel processes train as one does. This file is also their script."""

import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

from cpc.losses import CPCLoss


def train(rows, wrap):
    torch.manual_seed(0)
    model, criterion = torch.nn.Linear(8, 60), CPCLoss(lambda_bec=2)
    x, y = 5 * torch.randn(16, 8), torch.randint(60, (16,))
    x[0] *= 100  # only the first process meets a row with absent classes
    wrapped, optimiser = wrap(model), torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(3):
        optimiser.zero_grad()
        criterion(wrapped(x[rows]), y[rows]).backward()
        optimiser.step()
    return model.state_dict()


def test_two_processes_match_one(tmp_path):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback}
    workers = [
        subprocess.Popen([sys.executable, __file__, str(rank), tmp_path], env=environment)
        for rank in range(2)
    ]
    try:
        assert [worker.wait(timeout=300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    expected = train(slice(None), lambda model: model)
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt", weights_only=True), expected)


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), Path(sys.argv[2])
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", store, timedelta(seconds=240), world_size=2, rank=rank)
    weights = train(slice(rank, None, 2), torch.nn.parallel.DistributedDataParallel)
    torch.save(weights, folder / f"{rank}.pt")
    dist.destroy_process_group()
