import pytest
import torch

from tests.commands import corefgrid, printed, runs, sweep
from tests.tiny import flags, needs_gpu, write_corpus

pytest.importorskip("ray", reason="needs the package ray")
pytest.importorskip("mlflow", reason="needs the package mlflow")

needs_two_gpus = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")


def swept(folder, encoder, *options):
    arguments = ["--corpus", write_corpus(folder / "corpus"), "--out", folder, "--json"]
    changes = flags(encoder, epochs=6, task_lr=None, precision="bf16-mixed")
    done = sweep("demo", *arguments, "--grid", "task_lr=1e-2,1e-7", *changes, *options)
    result = printed(done)
    assert [trial["settings"]["task_lr"] for trial in result["ranking"]] == [1e-2, 1e-7]
    assert {run.info.status for run in runs(folder).values()} == {"FINISHED"}
    return result, done.stderr


@needs_gpu
def test_two_trials_share_a_gpu_in_bfloat16(tiny_encoder, tmp_path):
    _, messages = swept(tmp_path, tiny_encoder, "--trials-per-gpu", 2)
    assert "Up to 2 at once, with 0.5 GPU a worker" in messages


@needs_gpu
@needs_two_gpus
def test_workers_train_over_nccl_and_count_each_document_once(tiny_encoder, tmp_path):
    result, messages = swept(tmp_path, tiny_encoder, "--workers", 2)
    assert "1 GPU a worker" in messages
    alone = corefgrid("evaluate", result["model"], tmp_path / "corpus", "--split", "dev", "--json")
    assert printed(alone)["conll"] == pytest.approx(result["ranking"][0]["dev"]["conll"])
