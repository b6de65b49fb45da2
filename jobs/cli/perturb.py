"""The command that writes a perturbed copy of a training set."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from datamodules import perturbations
from datamodules.errors import InputError
from datamodules.files import owned
from datamodules.files.storage import expanded
from datamodules.perturbations.kinds import KINDS, kind_named
from jobs.cli.corpus_tools import MentionSpans, SkipBad, Spans
from jobs.cli.lean import without_torch
from jobs.console import results
from jobs.options import JsonFlag

app = Typer()


@app.command()
def perturb(
    kind: Annotated[str, Argument(help=f"One of {', '.join(KINDS)}.")],
    source: Annotated[
        Path, Argument(metavar="IN", help="A training set: a file or folder, in any format.")
    ],
    target: Annotated[Path, Argument(metavar="OUT", help="A .conll, .jsonl or .conllu file.")],
    seed: Annotated[int, Option(help="Draws the replacements. Unseen kinds have none.")] = 0,
    mention_spans: MentionSpans = Spans.extents,
    skip_bad: SkipBad = False,
    as_json: JsonFlag = False,
) -> None:
    """Replace names, nominals, verbs or modifiers as Lu and Ng do, and keep every chain."""
    from datamodules.corpora.guard import refuse_to_join_input
    from datamodules.formats import output_file, output_format, read_documents, write_documents

    source, target = expanded(source), expanded(target)
    kind = kind_named(kind)
    output_format(target)
    refuse_to_join_input(source, target)
    owned.check_unless_old(target)
    with without_torch():
        documents = read_documents(source, mention_spans=mention_spans.value, skip_bad=skip_bad)
        try:
            done = perturbations.perturb(documents, kind, seed)
        except InputError as error:
            raise InputError(error.cause, error.path or source, error.line) from None
    with output_file(target) as draft:
        write_documents(done.documents, draft)
    if as_json:
        counts = {"documents": len(documents), "words": done.words, "changed": done.changed}
        print(json.dumps({"kind": kind, "seed": seed, **counts, "share": done.share}))
    else:
        results.print(
            f"{kind} changed {done.changed:,} of {done.words:,} words ({done.share:.1%}); "
            f"wrote {len(documents):,} document(s) to {target}",
            soft_wrap=True,
        )
