"""A user's program that imports Ray first, and starts a private one twice. It prints JSON."""

import json
import os
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import ray

from datamodules.errors import InputError
from jobs.cluster import connection, workers
from jobs.cluster.capacity import share as share_of
from tests.commands import ROOT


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


def uses_of_a_gpu(folder):
    """Each kind of worker that holds one."""
    from jobs.cluster.storage import Storage
    from jobs.models import Model
    from jobs.runners.evaluate import pointed_at
    from jobs.runners.parts import Job
    from jobs.runners.predict_workers import spread
    from jobs.trials.attempt import Attempt, _train
    from jobs.trials.launch import Launch
    from jobs.trials.study import Trial
    from lightning_modules.windowing import Windowing

    model = Model.open(ROOT / "tests" / "stored" / "span-format-1")
    model, corpus = pointed_at(model, "sample", {})
    share, storage = share_of(1), Storage.at(folder)
    (storage / "study.json").write({})
    (storage / "best" / "model").upload(model.folder)
    trial = Trial(1, {}, files="best")
    study, state = (
        SimpleNamespace(corpus=lambda _: corpus),
        SimpleNamespace(files=lambda _: storage),
    )
    launch = Launch(SimpleNamespace(study=study, state=state, save=id), share)
    recipe = model.recipe.updated({"epochs": 1})
    attempt = Attempt(recipe, corpus.fingerprint, storage / "study.json", storage, "", share)
    batches = iter([[]])
    return {
        "trial": partial(_train, attempt, ray.put(corpus), id),
        "workers": partial(workers.run, id, 2, id),
        "test": partial(launch.test, trial, folder / "best"),
        "measure": partial(launch.measure, lambda *_: {}, [(trial, "anything")]),
        "predict": partial(list, spread(Job(model, Windowing()), batches, 1)),
    }


def refusal(use):
    try:
        use()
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
        refusals = {name: refusal(use) for name, use in uses_of_a_gpu(Path.cwd()).items()}
    print(json.dumps(seen | {"nodes": nodes, "refusals": refusals}))


if __name__ == "__main__":
    main()
