"""The errors that a user can cause and can fix."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

# All but the tab and the newline; also what reorders a line, and what UTF-8 cannot spell.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class InputError(Exception):
    """Bad input. The command line prints it without a traceback and exits with status 2."""

    def __init__(self, cause: str, path: Path | str | None = None, line: int | None = None) -> None:
        super().__init__(cause, path, line)  # all three, so that pickling keeps them
        self.cause, self.path, self.line = cause, path, line

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.path, self.line) if part is not None)

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name: it offers the nearest valid one, or all of them."""
    names = list(valid)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"
    return InputError(f"unknown {kind} {name!r}; {hint}")


def listed(names: Iterable[object], most: int = 10) -> str:
    """Names for a message: the first few, and a count of the rest."""
    items = [printable(str(name)).replace("\n", r"\n") for name in names]
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def quoted(value: object, most: int = 60) -> str:
    """A user's value for a message, cut short and with its control characters spelt out."""
    text = repr(value)
    return text if len(text) <= most else f"{text[:most]}..."


def printable(text: str) -> str:
    """Spell out control characters, so that a terminal shows them as text."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
