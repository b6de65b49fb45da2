"""The stored model has learned `tests.tiny.STORIES` by heart. Here they are as raw text."""

import json
import shutil

from tests.commands import ROOT

STORED = ROOT / "tests" / "stored" / "span-format-1"
TEXTS = ["Ann met Bob. She left.", "Bob saw the cook. Bob left.", "Eva met a cook. She saw Eva."]
OFFSETS = [
    [[(0, 3), (13, 16)], [(8, 11)]],
    [[(0, 3), (18, 21)], [(8, 16)]],
    [[(0, 3), (16, 19), (24, 27)], [(8, 14)]],
]


def offsets(result):
    """Of a passage or of its JSON, after checking that each slices the text to its mention."""
    record = result if isinstance(result, dict) else result.as_json()
    mentions = [mention for chain in record["chains"] for mention in chain]
    assert all(record["text"][m["start"] : m["end"]] == m["text"] != "" for m in mentions)
    return [[(m["start"], m["end"]) for m in chain] for chain in record["chains"]]


def wordings(passage):
    return [[mention.text for mention in chain] for chain in passage.chains]


def changed_model(folder, original=STORED, **settings):
    card = json.loads((shutil.copytree(original, folder) / "model.json").read_bytes())
    card["settings"] |= settings
    (folder / "model.json").write_text(json.dumps(card))
    return folder


def write_texts(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path
