"""The commands that import and export a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from datamodules.errors import InputError
from datamodules.files.storage import expanded, refuse_to_replace_input
from jobs.cli.model_flags import ModelArgument
from jobs.console import say
from jobs.options import SetFlag, assignments

app = Typer()
Target = Annotated[Path, Argument(metavar="OUT", help="The new model's folder.")]


@app.command("import")
def import_model(
    source: Annotated[
        str,
        Argument(help="coref-hoi's model_*.bin, Joshi et al.'s folder, or a fastcoref model."),
    ],
    target: Target,
    encoder: Annotated[
        str | None,
        Option(help="For coref-hoi: the encoder that it was trained from. Default: a cased BERT."),
    ] = None,
    changes: SetFlag = None,
) -> None:
    """Convert another tool's weights to a model."""
    from jobs.importers.sources import read_source
    from jobs.models import refuse_to_replace_trained
    from jobs.runners.find_model import located

    refuse_to_replace_trained(target := expanded(target))
    if (path := located(source)).exists():
        refuse_to_replace_input(target, path)
    imported = read_source(path, encoder, assignments("--set", changes))
    imported.save(target)
    settings = imported.settings
    say(f"Saved {target}: {imported.name}, in segments of {settings.max_segment_length} subtokens")
    say(imported.licence)


@app.command()
def export(
    model: ModelArgument,
    target: Target,
    onnx: Annotated[bool, Option("--onnx", help="Run the encoder on ONNX Runtime.")] = False,
    int8: Annotated[
        bool, Option("--int8", help="In 8-bit integers: smaller, and less exact.")
    ] = False,
) -> None:
    """Write a copy of a model for prediction. Every command takes it, but it cannot be trained."""
    from jobs.runners.export import export
    from jobs.runners.find_model import find_model

    if not onnx:
        raise InputError("name the format: --onnx")
    with find_model(model) as found:
        export(found, expanded(target), int8)
    say(f"Saved {target}")
