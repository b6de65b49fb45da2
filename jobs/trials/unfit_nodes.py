"""Tells a node's fault from a trial's, and keeps trials off a node that keeps having them."""

from collections import Counter
from dataclasses import dataclass, field

from datamodules.errors import InputError
from datamodules.files.full_disk import no_room
from jobs.cluster.devices import UnfitNode
from jobs.console import messages

FAULTS = 3
"""How many attempts in a row must fail on a node, by its own fault, before it is left out."""


class NodeFault(Exception):
    """An attempt's failure that may be its node's alone, such as a Hub that is out of its reach."""

    def __init__(self, node_id: str, address: str, cause: str) -> None:
        super().__init__(node_id, address, cause)
        self.node_id, self.address, self.cause_text = node_id, address, cause

    def __str__(self) -> str:
        return f"on the node {self.address}: {self.cause_text}"


def is_of_the_node(error: BaseException) -> bool:
    """Return whether an error is of a node's network, disk or GPU, and not of the trial."""
    cause = error.__cause__ if isinstance(error, InputError) else None
    if isinstance(cause, OSError) and not isinstance(cause, FileNotFoundError):
        return isinstance(cause, ConnectionError) or cause.errno is not None
    return bool(no_room(error)) or "uncorrectable ECC error" in str(error)


@dataclass
class UnfitNodes:
    """The nodes that this launch no longer uses."""

    excluded: dict[str, NodeFault] = field(default_factory=dict)
    """Each one's last fault, by the node's id."""
    _faults: Counter[str] = field(default_factory=Counter)

    def on_epoch(self, node_id: str) -> None:
        del self._faults[node_id]

    def on_fault(self, fault: NodeFault) -> None:
        self._faults[fault.node_id] += 1
        if self._faults[fault.node_id] >= FAULTS and fault.node_id not in self.excluded:
            self.excluded[fault.node_id] = fault
            messages.print(
                f"warning: the node {fault.address} gets no more trials in this launch, as"
                f" {FAULTS} in a row could not run there: {fault.cause_text}"
            )

    def refusal(self) -> UnfitNode:
        """Return the error that ends a launch which has too few other nodes."""
        faults = "; ".join(map(str, self.excluded.values()))
        return UnfitNode(f"no node is left for the trials. Mend this, and run it again: {faults}")
