"""The local disk and fsspec's file systems, as far as finding files needs them."""

import glob
import os
import stat
from typing import Protocol

from streamclf.atomic.urls import is_url, local_path, remote, remote_errors


class Store(Protocol):
    """Paths are absolute and have forward slashes."""

    def kind(self, path: str) -> str | None:
        """The word "directory" or "file", or None if nothing is there."""

    def entries(self, folder: str) -> dict[str, bool]:
        """The names in a folder, each with whether it is a folder too."""

    def glob(self, folder: str, pattern: str) -> list[str]:
        """The paths below `folder` that match."""

    def address(self, path: str) -> str:
        """The path or URL that opens it, from any process."""

    def name(self, path: str) -> str:
        """What messages call it."""


def store_of(typed: str) -> tuple[Store, str]:
    """The store of a path or URL, and the path within it."""
    if is_url(typed):
        store = _Remote(typed)
        return store, store.root
    if not (path := local_path(typed)):  # As from an unset variable. It must not mean the working folder.
        raise FileNotFoundError
    return _Local(not os.path.isabs(path)), _absolute(path)


def _absolute(path: str) -> str:
    """A link is followed only if `..` comes after it: otherwise its own name may be a `key=value`."""
    climbs = ".." in path.replace(os.sep, "/").split("/")
    return (os.path.realpath(path) if climbs else os.path.abspath(path)).replace(os.sep, "/")


class _Local:
    """fsspec has this too, but importing it would slow every small job."""

    def __init__(self, relative: bool) -> None:
        self._relative = relative

    def kind(self, path: str) -> str | None:
        try:
            return "directory" if stat.S_ISDIR(os.stat(path).st_mode) else "file"
        except PermissionError:
            raise
        except OSError:  # On Windows a pattern is not even a valid name.
            return None

    def entries(self, folder: str) -> dict[str, bool]:
        with os.scandir(folder or "/") as entries:
            return {entry.name: entry.is_dir() for entry in entries}

    def glob(self, folder: str, pattern: str) -> list[str]:
        matches = glob.glob(pattern, root_dir=f"{folder}/", recursive=True)
        return [f"{folder}/{match.replace(os.sep, '/')}".rstrip("/") for match in matches]

    def address(self, path: str) -> str:
        return os.path.realpath(path) if os.path.isfile(path) else path

    def name(self, path: str) -> str:
        return os.path.relpath(path) if self._relative else path


class _Remote:
    def __init__(self, url: str) -> None:
        self._url = url
        self._filesystem, self.root = remote(url)
        self._filesystem.invalidate_cache()  # fsspec would keep a listing for the life of the process.
        # In a chain such as `simplecache::zip://d/a.csv::two.zip`, the path is that of the first full URL.
        self._protocols, _, rest = url.partition("://")
        first, *containers = rest.split("::")
        self._containers = "".join(
            f"::{link if is_url(link) else os.path.abspath(local_path(link))}" for link in containers
        )
        self._typed = f"{self._protocols}://{first}{self._containers}"
        # A server's address and its user are in the URL, but not in the path.
        first, within = first.rstrip("/"), self.root.strip("/")
        self._server = first.removesuffix(within) if first.endswith(within) else ""

    def kind(self, path: str) -> str | None:
        with remote_errors(self._url, "list"):
            try:
                is_folder = self._filesystem.info(path)["type"] == "directory"
            except FileNotFoundError:
                return None
        return "directory" if is_folder else "file"

    def entries(self, folder: str) -> dict[str, bool]:
        entries: dict[str, bool] = {}
        with remote_errors(self._url, "list"):
            for info in self._filesystem.ls(folder, detail=True):
                path = info["name"].rstrip("/")
                if path != folder.rstrip("/"):  # An empty object may stand for the folder itself.
                    name = path.rpartition("/")[2]
                    entries[name] = entries.get(name, False) or info["type"] == "directory"
        return entries

    def glob(self, folder: str, pattern: str) -> list[str]:
        with remote_errors(self._url, "list"):
            matches = self._filesystem.glob(f"{folder}/{pattern}" if folder else pattern)
        return [match.rstrip("/") for match in matches]

    def address(self, path: str) -> str:
        if path == self.root:
            return self._typed
        server = self._server and self._server.rstrip("/") + "/"
        return f"{self._protocols}://{server}{path.lstrip('/')}{self._containers}"

    name = address
