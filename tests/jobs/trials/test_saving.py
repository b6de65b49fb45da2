import pytest

from jobs.cluster.storage import Storage
from jobs.trials import saving


@pytest.mark.parametrize(
    ("size", "options", "expected"),
    [
        (4.8e9, {}, [20, 40]),  # ten minutes
        (1.2e9, {}, [5, 10, 15, 20, 25, 30, 35, 40]),  # 150 seconds at 8 MB/s
        (4.8e9, {"epochs": [3]}, [3, 23]),
        (4.8e9, {"seconds": 0}, list(range(1, 41))),
        (
            4.8e9,
            {"seconds_left": 1210},
            [20, 36, 37, 38, 39, 40],
        ),  # less 2 epochs and 96 s to upload
    ],
)
def test_checkpoints_go_by_the_clock(tmp_path, monkeypatch, size, options, expected):
    """Each epoch takes 30 seconds."""
    clock = iter(range(0, 9999, 30))
    monkeypatch.setattr(saving, "monotonic", lambda: next(clock))
    (policy := saving.Saving(Storage.at(tmp_path) / "cancel.json", **options)).start()
    assert [epoch for epoch in range(1, 41) if policy.is_due(epoch, size)] == expected
