"""A user's program that imports Ray first, and starts a private one twice. It prints JSON."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

import psutil
import ray  # noqa: F401

from datamodules.errors import InputError
from jobs.cluster import capacity, connection, workers
from tests.commands import ROOT, call, call_sweep


def look_around(driver, report):
    import torch

    torch.distributed.barrier()
    family = psutil.Process(driver).children(recursive=True)
    ours = {driver, *(process.pid for process in family)}
    sockets = [c for c in psutil.net_connections() if c.status == "LISTEN" and c.pid in ours]
    [reporter] = [p for p in family if "--modules-to-load=UsageStatsHead" in p.cmdline()]
    seen = {
        "listening": sorted({entry.laddr.ip for entry in sockets}),
        "home": str(Path.home()),
        "bootstrap": Path(reporter.environ()["HOME"], "ray_bootstrap_config.yaml").is_file(),
    }
    torch.distributed.barrier()
    return seen


def refusals_of_a_gpu(folder):
    """The message that comes from each kind of worker that holds one."""
    from jobs.trials.launch import Launch
    from tests.jobs.trials.made_up import leading, make_sweep, train

    stored = ROOT / "tests" / "stored"
    model, encoder = stored / "span-format-1", stored / "sweep-format-1" / "encoder"
    (folder / "text.txt").write_text("Ann left.")
    commands = {
        "trial": partial(call_sweep, "demo", "--table2", f"--set=encoder={encoder}"),
        "workers": partial(call, "evaluate", model, "sample", "--workers=2"),
        "predict": partial(call, "predict", model, "text.txt", "-o", "out.jsonl", "--workers=2"),
    }
    found = {
        name: command(status=2).stderr.partition("error: ")[2] for name, command in commands.items()
    }
    sweep = make_sweep()
    with leading(sweep, folder) as progress:
        train(progress, trial := sweep.trials[0], 0.5)
        launch = Launch(progress, lambda: capacity.share(1))
        shutil.copytree(model, folder / "best" / "model")
        found["test"] = refusal(launch.test, trial, folder / "best")
        found["measure"] = refusal(launch.measure, lambda *_: {}, [(trial, "anything")])
    return found


def refusal(use, *arguments):
    try:
        use(*arguments)
    except InputError as error:
        return str(error)
    return ""


def main():
    with connection.connected():
        nodes = [connection.this_node()]
        seen = workers.run(partial(look_around, os.getpid()), 2, id)
    # Ray then counts GPUs as a cluster file makes it, and torch sees none on any machine.
    os.environ["RAY_OVERRIDE_RESOURCES"] = '{"GPU": 2}'
    os.environ["CUDA_VISIBLE_DEVICES"] = "98,99"
    with connection.connected():
        nodes.append(connection.this_node())
        refusals = refusals_of_a_gpu(Path.cwd())
    print(json.dumps(seen | {"nodes": nodes, "refusals": refusals}))


if __name__ == "__main__":
    main()
