"""A published file, from the user's folder or downloaded once, and always verified."""

import hashlib
import os
from pathlib import Path


class CohortUnavailable(OSError):
    """A cohort is neither in ``SURVLIB_DATA`` nor within reach of a download."""


def verified_file(url: str, checksum: str, name: str) -> Path:
    """The file ``name`` in the folder ``SURVLIB_DATA`` if that is set, or else in the cache."""
    advice = f"Put {url} in a folder as {name}, and set SURVLIB_DATA to that folder."
    if folder := os.environ.get("SURVLIB_DATA"):
        path = Path(folder).expanduser() / name
        if not path.is_file():
            raise CohortUnavailable(f"The folder in SURVLIB_DATA has no {name}. {advice}")
        if hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
            raise ValueError(f"{path} is not the published file: its checksum differs. {advice}")
        return path

    import pooch

    cached = pooch.os_cache("survlib") / name
    try:
        downloader = pooch.HTTPDownloader(timeout=5)
        return Path(pooch.retrieve(url, checksum, cached.name, cached.parent, None, downloader))
    # pooch raises ValueError on a wrong checksum, as when a proxy answers with its own page.
    except (OSError, ValueError) as error:
        cause = "the checksum differs" if type(error) is ValueError else type(error).__name__
        raise CohortUnavailable(f"Could not download {name} ({cause}). {advice}") from error
