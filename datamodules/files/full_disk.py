"""Tells a write that found no room, which each library reports in its own way."""

import errno
import os
import re

_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_WITHOUT_CODE = re.compile(
    r"database or disk is full"  # SQLite
    r"|PytorchStreamWriter failed writing|unexpected pos \d+ vs \d+"  # torch.save
    r"|\d+ requested and \d+ written|Not enough free space to write"  # NumPy
)


def no_room(error: BaseException) -> OSError | None:
    """Return the system's own error, with any known path, if `error` comes of a full disk."""
    causes: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in causes:
        causes.append(link)
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    for cause in causes:
        if isinstance(cause, OSError) and cause.errno in _CODES:
            return OSError(cause.errno, os.strerror(cause.errno), cause.filename2 or cause.filename)
    # safetensors, `copytree` and a worker's error quote the system's words.
    text = "\n".join(map(str, causes))
    for code in _CODES:
        if os.strerror(code) in text:
            return OSError(code, os.strerror(code))
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) if _WITHOUT_CODE.search(text) else None
