"""Google Cloud Storage: pyarrow's client, and the listing of folders that it lacks."""

import os
from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from typing import Any

from pyarrow import fs

_EMULATOR = "CLOUD_STORAGE_EMULATOR_ENDPOINT"  # pyarrow's client reads it too
_ENDPOINT = "https://storage.googleapis.com"
_SCOPE = "https://www.googleapis.com/auth/devstorage.read_only"
_RETRY_SECONDS = 30  # the default is 15 minutes a call, also for bad credentials


def file_system() -> fs.FileSystem:
    return fs.GcsFileSystem(
        anonymous=bool(os.environ.get(_EMULATOR)),
        retry_time_limit=timedelta(seconds=_RETRY_SECONDS),
    )


def children(path: str) -> Iterator[fs.FileInfo]:
    """Yield the files and folders directly under `BUCKET/PREFIX`, at 1,000 a request.

    pyarrow would leave out every folder that has no marker object.
    """
    from google.auth.exceptions import GoogleAuthError

    bucket, _, prefix = f"{path}/".partition("/")
    emulator = os.environ.get(_EMULATOR)
    address = f"{emulator or _ENDPOINT}/storage/v1/b/{bucket}/o"
    query = {"prefix": prefix, "delimiter": "/", "fields": "items/name,prefixes,nextPageToken"}
    while True:
        try:
            answer = _session(bool(emulator)).get(address, params=query, timeout=_RETRY_SECONDS)
        except GoogleAuthError as error:
            raise OSError(str(error)) from error
        answer.raise_for_status()  # the errors of requests are OSErrors
        page = answer.json()
        for name in page.get("prefixes", ()):
            yield fs.FileInfo(f"{bucket}/{name[:-1]}", fs.FileType.Directory)
        for item in page.get("items", ()):
            if item["name"] != prefix:  # the folder's own marker
                yield fs.FileInfo(f"{bucket}/{item['name']}", fs.FileType.File)
        if "nextPageToken" not in page:
            return
        query["pageToken"] = page["nextPageToken"]


@cache
def _session(anonymous: bool) -> Any:
    import google.auth
    from google.auth.transport.requests import AuthorizedSession
    from requests import Session
    from requests.adapters import HTTPAdapter, Retry

    session = Session() if anonymous else AuthorizedSession(google.auth.default([_SCOPE])[0])
    retry = Retry(4, backoff_factor=1, status_forcelist=(408, 429, 500, 502, 503, 504))
    session.mount("http://", HTTPAdapter(max_retries=retry))
    session.mount("https://", HTTPAdapter(max_retries=retry))
    return session
