"""Reads word vectors in GloVe's text format: on each line a token, then its numbers."""

from collections.abc import Iterator
from itertools import chain, takewhile
from pathlib import Path

import numpy as np

from datamodules.errors import InputError, quoted
from datamodules.files.text import stream_lines


def read_vectors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each token and its vector. The first line sets the size; a token may hold spaces."""
    lines = _lines(path)
    number, first = next(lines, (None, ""))
    fields, promised = first.split(" "), None
    if len(fields) == 2 and all(map(str.isdecimal, fields)):  # word2vec's and fastText's header
        promised, size = map(int, fields)
    else:
        size = len(list(takewhile(_is_number, reversed(fields[1:]))))
        lines = chain([(number or 1, first)], lines)
    if not size or promised == 0:
        cause = f"expected a token and its numbers, separated by spaces, not {quoted(first)}"
        raise InputError(cause if first else "the file holds no vectors", path, number)
    count = 0
    for number, line in lines:
        try:
            yield _entry(line, size)
        except ValueError as error:
            raise InputError(str(error), path, number) from None
        count += 1
    if promised not in (None, count):
        raise InputError(f"the header promises {promised:,} vectors, but {count:,} follow", path, 1)


def _entry(line: str, size: int) -> tuple[str, np.ndarray]:
    token, *numbers = line.rsplit(" ", size)
    if len(numbers) < size:
        raise ValueError(f"expected {size} numbers as on the first line, not {len(numbers)}")
    _, space, last = token.rpartition(" ")
    if space and _is_number(last):
        raise ValueError(f"more than the {size} numbers that the first line has")
    try:
        vector = np.array(numbers, dtype=np.float64)
    except ValueError:
        wrong = next(text for text in numbers if not _is_number(text))
        raise ValueError(f"expected {size} numbers, but {quoted(wrong)} is not one") from None
    if not np.isfinite(vector).all():
        raise ValueError(f"the vector of {quoted(token)} is not finite")
    return token.rstrip(" "), vector


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, one at a time: the released files run to gigabytes."""
    try:
        for number, line in enumerate(stream_lines(path), start=1):
            if text := line.replace("\t", " ").rstrip(" \n"):
                yield number, text
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", path) from None


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
