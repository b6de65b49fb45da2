"""A saved model's README.md: a model card in the Hugging Face Hub's form."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_MARKUP = re.compile(r"[\\`*_\[\]<>|&#~!$]")


def model_card(card: Mapping[str, Any]) -> str:
    """Return the card, from the entries of `model.json`. It names no local path."""
    from huggingface_hub import EvalResult, ModelCardData

    name, sources = card["preset"] or card["system"], card["corpus"]["name"].split(",")
    corpus = ", ".join(PurePath(source).name or "a local corpus" for source in sources if source)
    encoder, scores = str(card["settings"].get("encoder", "")), card["dev_scores"]
    results = [
        EvalResult(
            task_type="coreference-resolution",
            dataset_type=corpus,
            dataset_name=corpus,
            dataset_split="validation",
            metric_type=metric,
            metric_value=round(value, 4),
        )
        for metric, value in scores.items()
    ]
    header = ModelCardData(
        library_name="corefgrid",
        tags=["coreference-resolution", *(["onnx"] if card.get("export") else [])],
        base_model=encoder if HUB_NAME.fullmatch(encoder) else None,
        model_name=name,
        eval_results=results or None,
    )
    facts = [f"A coreference model of corefgrid's system {card['system']}."]
    if members := card.get("members"):
        facts.append(f"It averages {len(members)} models, whose own cards are under members.")
    elif corpus:
        facts.append(f"It was trained on {corpus} for {card['epoch']} epoch(s).")
    else:
        facts.append("It was converted from another tool's weights.")
    if card["settings"].get("init"):
        facts.append("Its training started from another model.")
    if not card["corpus"]["singletons"]:
        facts.append("It finds no singletons.")
    if export := card.get("export"):
        facts.append(f"Its encoder runs on ONNX Runtime, in {export}.")
    if pretrained := card.get("pretrained"):
        facts.append(f"Its untrained weights come from {encoder}, at {pretrained['commit']}.")
    table = [f"| {_text(metric)} | {value:.4f} |" for metric, value in scores.items()]
    sections = [
        f"---\n{header.to_yaml()}\n---",
        f"# {_text(name)}",
        _text(" ".join(facts)),
        "```sh\ncorefgrid predict FOLDER_OR_HUB_NAME INPUT -o OUTPUT\n```",
        "`model.json` has every setting.",
        *(["## Dev scores", "\n".join([*_TABLE_HEAD, *table])] if table else []),
        "## Licence",
        _text(card.get("licence", "The terms of its encoder and of its training corpus apply.")),
    ]
    return "\n\n".join(sections) + "\n"


_TABLE_HEAD = ("| metric | score |", "| --- | ---: |")


def _text(words: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(words.split()))
