"""Keeps credentials out of whatever is printed, stored or logged."""

import os
import re

# A password may hold a slash or an at sign, but a port and its path are no password.
_USER_AND_PASSWORD = re.compile(r"(?<=://)(?:[^\s/:@]*:(?!\d+/)[^\s@]*@|[^\s/@]+@)(?:[^\s/@]*@)*")
_SECRET_PARAMETER = re.compile(
    r"(?i)([?&][\w-]*(?:password|secret|token|key|signature)=)[^\s&'\"]+"
)
_SECRET_NAME = re.compile(r"(?i)(?:^|_)(?:PASSWORD|PGPASSWORD|SECRET|TOKEN|KEY|KEY_ID)$")
_SHORTEST_SECRET = 8  # a shorter value, such as "true", would blank out ordinary words


def redacted(text: str) -> str:
    """Mask the passwords of addresses, and the values of variables named like secrets."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, "***")
    return _SECRET_PARAMETER.sub(r"\1***", _USER_AND_PASSWORD.sub("***@", text))
