"""The command that explains a response's errors."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from datamodules.errors import InputError
from datamodules.files import owned
from datamodules.files.storage import expanded, refuse_to_replace_input
from jobs.cli.corpus_tools import (
    MatchFlag,
    Matching,
    MentionSpans,
    ScoredSingletons,
    SingletonsFlag,
    Spans,
)
from jobs.cli.keys import is_gap
from jobs.cli.lean import without_torch
from jobs.console import results, say
from jobs.options import JsonFlag

app = Typer()


@app.command()
def analyze(
    key: Annotated[Path, Argument(help="The gold file or folder: chains in any format, or GAP.")],
    response: Annotated[Path, Argument(help="A system's output for the same documents.")],
    page: Annotated[
        Path, Option("--output", "-o", dir_okay=False, help="The page to write.")
    ] = Path("analysis.html"),
    match: MatchFlag = Matching.exact,
    singletons: SingletonsFlag = ScoredSingletons.auto,
    mention_spans: MentionSpans = Spans.extents,
    as_json: JsonFlag = False,
) -> None:
    """Score each resolution class, and write every error to one HTML page."""
    from datamodules.files.pages import SUFFIXES
    from datamodules.formats import output_file
    from datamodules.formats.folders import holds_chains
    from jobs.analysis.subject import last_part

    key, response, page = map(expanded, (key, response, page))
    if page.suffix.lower() not in SUFFIXES:
        raise InputError("the analysis is a web page, so its name must end in .html", page)
    for source in (key, response):
        if source.is_file() or holds_chains(page):  # an earlier page may lie in an input folder
            refuse_to_replace_input(source, page)
    owned.check_unless_old(page)
    subject = f"{last_part(response)} against {last_part(key)}"
    if is_gap(key, response):
        summary = _analyze_gap(key, response, page, subject)
    else:
        from jobs.analysis.chain_analysis import Analysis
        from jobs.analysis.chain_files import read_sides
        from jobs.analysis.chain_page import write_page
        from jobs.scoring.chains import SingletonRule

        with without_torch():
            keys, responses, own_words = read_sides(key, response, mention_spans.value, match.value)
            rule = SingletonRule.choose(singletons.value, keys)
            analysis = Analysis.of(
                keys, rule.answers(responses), own_words, singletons=rule.in_key, match=match.value
            )
        dropped = "" if rule.in_response else ", without singletons"
        matched = "" if match == "exact" else f", by {match} match"
        with output_file(page) as draft:
            write_page(analysis, draft, f"{subject}{dropped}{matched}")
        summary = analysis.summary
        if not as_json:
            results.print(analysis.table())
        if rule.note:
            say(rule.note, aside=as_json)
    if as_json:
        print(json.dumps(summary))
    say(f"Wrote {page}", aside=as_json)


def _analyze_gap(key: Path, response: Path, page: Path, subject: str) -> dict[str, Any]:
    from datamodules.formats import output_file
    from jobs.analysis.gap_page import summary, write_page
    from jobs.analysis.gap_probe import Analysed
    from jobs.scoring.gap import read_pair

    examples, answers = read_pair(key, response)
    with output_file(page) as draft:
        write_page(examples, [Analysed(response.name, answers)], draft, subject)
    return summary(examples, answers)
