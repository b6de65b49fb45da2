import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from lightning_modules.metrics.chains import score_documents
from tests.documents import document

KEYS = [document([[(0, 0), (2, 3), (n + 5, n + 5)], [(20, 20)]]) for n in range(3)]
RESPONSES = [
    document([[(0, 0), (2, 3)], [(6, 6), (20, 20 + n)], [(30, 30)]][: n + 1]) for n in range(3)
]


def work(rank, meeting_file):
    """One worker: two of the three documents, or one and then an empty batch."""
    import torch.distributed

    from lightning_modules.metrics.distributed import ChainMetric

    torch.distributed.init_process_group("gloo", f"file://{meeting_file}", rank=rank, world_size=2)
    metric = ChainMetric()
    for at in (rank, rank + 2):
        metric.update(KEYS[at : at + 1], RESPONSES[at : at + 1])
    print(json.dumps({name: float(value) for name, value in metric.compute().items()}))
    torch.distributed.destroy_process_group()


def test_two_workers_score_as_one(tmp_path):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    workers = [
        subprocess.Popen(
            [
                sys.executable,
                "-m",
                "tests.lightning_modules.metrics.test_distributed_chains",
                rank,
                tmp_path / "meet",
            ],
            cwd=Path(__file__).parents[3],
            env={**os.environ, "GLOO_SOCKET_IFNAME": loopback},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    try:
        outputs = [worker.communicate(timeout=300)[0].splitlines()[-1] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    expected = score_documents(KEYS, RESPONSES).flat()
    assert expected != score_documents(KEYS[::2], RESPONSES[::2]).flat()
    assert [json.loads(output) for output in outputs] == [pytest.approx(expected, abs=1e-12)] * 2


if __name__ == "__main__":
    work(int(sys.argv[1]), sys.argv[2])
