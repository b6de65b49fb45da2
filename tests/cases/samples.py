"""Two texts: the one in `files/`, whose names give each kind a number, and one to build others."""

from pathlib import Path

FILES = Path(__file__).with_name("files")
FERRY = {
    "sentences": [
        ["The", "ferry", "left", "Oslo", "."],
        ["It", "came", "back", "to", "the", "city", "."],
    ],
    "clusters": [[[0, 1], [5, 5]], [[3, 3], [9, 10]]],
}
MILL = {
    "sentences": [["1999", "ruined", "her", "mill"], ["#"], ["Ann", "sold", "it"]],
    "clusters": [[[2, 2], [5, 5]], [[2, 3], [7, 7]]],
}
MILL_CELLS = ["-", "-", "(1|(0)", "1)", "-", "(0)", "-", "(1)"]


def mill_conll(row, header="(mill); part 002", first=0, **columns):
    """`row` is a template of `n`, `word`, `chains`, and each of `columns`, which has a list."""
    lines, at = [f"#begin document {header}"], 0
    for sentence in MILL["sentences"]:
        for n, word in enumerate(sentence, first):
            cells = {name: values[at] for name, values in columns.items()}
            lines.append(row.format(n=n, word=word, chains=MILL_CELLS[at], **cells))
            at += 1
        lines.append("")
    return "\n".join([*lines, "#end document\n"])
