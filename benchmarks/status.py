"""How long `corefgrid status` takes on the 4,320 trials of Lu and Ng's grid.

    python -m benchmarks.status FOLDER_OR_URI

It writes a made-up state in a new folder there, and deletes it. Each command is a new process.
"""

import argparse
import json
import secrets
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from jobs.cluster.storage import Storage
from jobs.presets import find_preset
from jobs.presets.span import GRID
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.sweep.study import Sweep
from jobs.trials.monitor import Monitor
from jobs.trials.state import StudyState
from jobs.trials.summary import SUMMARY

EPOCHS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("storage")
    place = Storage.at(parser.parse_args().storage) / f"status-{secrets.token_hex(4)}"
    sweep = Sweep(Design(Grid.build(find_preset("spanbert-base-kbp"), GRID, corpus="sample")), 1)
    dev = sweep.corpus(sweep.trials[0]).split("dev")
    scores = sweep.system.task.score(dev, dev).flat() | {"best_conll": 1.0, "best_epoch": 1}
    epoch = {"time": time.time(), "metrics": {f"dev/{k}": v for k, v in scores.items()}}
    for trial in sweep.trials:
        trial.history, trial.ended = (epoch,) * EPOCHS, True
    try:
        with StudyState.open(place / sweep.name) as state:
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(state.save, sweep.trials))
            (monitor := Monitor(sweep, state)).loaded = True
            with monitor.running():
                pass
        show("with its summary", place, 5)
        (state.storage / SUMMARY).delete()
        show("from its records", place, 1)
    finally:
        place.delete()


def show(title: str, place: Storage, times: int) -> None:
    command, seconds = [sys.executable, "-m", "jobs.cli", "status", place.uri, "--json"], []
    for _ in range(times):
        started = time.monotonic()
        [sweep] = json.loads(subprocess.check_output(command))["sweeps"]
        seconds.append(time.monotonic() - started)
    each = ", ".join(f"{one:.2f}" for one in seconds)
    print(f"{sweep['trials']['finished']:,} trials, {title}: {each} s")


if __name__ == "__main__":
    main()
