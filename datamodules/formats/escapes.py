r"""Lets a column hold any string: what would break the row is spelt as in `\u{9}`, a tab."""

import re

EMPTY = r"\u{}"
_ALWAYS = r"[\x00-\x1f\ufeff\ud800-\udfff]|\\(?=u\{)"
_ESCAPE = re.compile(r"\\u\{([0-9a-f]{0,4})\}")


def escape(text: str, unsafe: str = r"\s") -> str:
    """Spell out control characters, and each character that the pattern `unsafe` matches."""
    if text.isalnum() and unsafe == r"\s":
        return text
    return re.sub(f"{_ALWAYS}|{unsafe}", lambda match: rf"\u{{{ord(match[0]):x}}}", text) or EMPTY


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else "", text)
