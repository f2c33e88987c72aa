"""A file on a web server: read in place if the server sends ranges of it, and otherwise downloaded once."""

from streamclf.atomic.urls import remote, remote_errors
from streamclf.reading.files import InputFile, RemoteStream


def http_file(url: str, temp_dir: str | None) -> InputFile:
    file = InputFile.at(url, url)
    if file.size > 1 and _sends_ranges(url):
        return file
    with RemoteStream(url, block_size=0) as stream:
        copy = InputFile.copy_of(stream, url, temp_dir)
    file.check_unchanged()
    return copy


def _sends_ranges(url: str) -> bool:
    filesystem, path = remote(url)
    with remote_errors(url, "read"), filesystem.open(path, "rb", cache_type="none") as stream:
        try:
            stream.seek(1)
            stream.read(1)
        except ValueError:  # How fsspec says that the answer was the whole file.
            return False
    return True
