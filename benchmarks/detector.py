"""How many of a corpus's mentions the Stanford rules find: `python -m benchmarks.detector litbank`.

A gold mention's head is the annotated one where the corpus has it, else its word nearest to the
root of spaCy's parse. It is found if a detected mention has the same head, and one detected
mention finds at most one gold mention.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from typer import Argument, Option, Typer

from datamodules.document import Document
from jobs.console import run_command
from jobs.options import SetFlag, assignments
from jobs.presets import PRESETS, find_preset
from lightning_modules.metrics.counts import Counts
from lightning_modules.ranker.detector import find_mentions
from lightning_modules.ranker.settings import RankerSettings
from lightning_modules.ranker.tree import trees

app = Typer(add_completion=False, pretty_exceptions_enable=False)


@dataclass(frozen=True)
class Detection:
    heads: Counts
    spans: Counts


def measure(documents: Sequence[Document], settings: RankerSettings) -> Detection:
    heads, spans = Counts(), Counts()
    for tree in trees(documents):
        gold = {mention for chain in tree.document.chains for mention in chain}
        found = find_mentions(tree, settings)
        same_head = (Counter(map(tree.head_of, gold)) & Counter(map(tree.head_of, found))).total()
        same_span = len(gold.intersection(found))
        heads += Counts(same_head, len(gold), same_head, len(found))
        spans += Counts(same_span, len(gold), same_span, len(found))
    return Detection(heads, spans)


@app.command(help=__doc__)
def main(
    corpus: Annotated[str, Argument(help="A corpus's name or folder.")],
    split: Annotated[str, Option(help="train, dev or test.")] = "dev",
    changes: SetFlag = None,
) -> None:
    preset = f"stanford-{corpus}" if f"stanford-{corpus}" in PRESETS else "stanford-ontonotes"
    recipe = find_preset(preset).updated(assignments("--set", changes), corpus)
    assert isinstance(recipe.settings, RankerSettings)
    detection = measure(recipe.load_corpus().split(split), recipe.settings)
    gold, found = detection.spans.recall_denominator, detection.spans.precision_denominator
    print(f"{preset} on {corpus} {split}: {gold:,} gold mentions, {found:,} detected")
    for name, counts in (("heads", detection.heads), ("exact spans", detection.spans)):
        print(f"{name:<12} recall {counts.recall:6.1%}  precision {counts.precision:6.1%}")


if __name__ == "__main__":
    run_command(app)
