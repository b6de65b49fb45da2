"""Finds a study's state among those in one storage."""

from concurrent.futures import ThreadPoolExecutor

from datamodules.errors import InputError, listed
from jobs.cluster.storage import Storage
from jobs.console import messages
from jobs.tracking.run import describe_error
from jobs.trials import upgrade
from jobs.trials.state import THREADS, Header
from jobs.trials.study import Study
from jobs.trials.sweep_spec import SweepSpec


def find_state(root: Storage, study: Study) -> Storage:
    """Return the folder of a study's state, which may be a new one, and name the study after it.

    A sweep is found by its spec, so its folder's name is only a label.
    """
    if spec := study.sweep_spec:
        related = related_sweeps(root, spec)
        changes = {name: other.differences(spec) for name, other in related.items()}
        # Of equals, one that still has the name that a launch gave it goes before a user's copy.
        order = {name: (len(changes[name]), not spec.could_name(name)) for name in related}
        nearest = min(order, key=order.__getitem__, default="")
        if nearest and not changes[nearest]:
            study.name = nearest
        elif name := upgrade.find_sweep(root, study, spec):
            study.name = name
        elif nearest:
            messages.print(f"This is a new sweep. In {nearest}, {listed(changes[nearest], 5)}")
        elif others := upgrade.other_sweeps(root, spec):
            messages.print(
                f"This is a new sweep. An earlier release began {listed(others, 3)} under other"
                " settings; CHANGELOG.md says which presets have changed"
            )
    return root / study.name


def related_sweeps(root: Storage, spec: SweepSpec) -> dict[str, SweepSpec]:
    """Return the stored sweeps of the same preset and `--name`, by their folders' names."""

    def read(name: str) -> SweepSpec | None:
        try:
            header = Header.read(root / name)
        except (InputError, OSError) as error:
            if name.startswith(spec.prefix):
                messages.print(f"warning: {name} is passed over: {describe_error(error)}")
            return None
        return header.sweep if header else None

    names = root.folders()
    with ThreadPoolExecutor(THREADS) as pool:
        found = zip(names, pool.map(read, names), strict=True)
        return {name: other for name, other in found if other and other.is_related(spec)}
