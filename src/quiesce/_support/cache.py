"""The cache of compiled and routed cores. An entry is whole, or is made again."""

import atexit
import functools
import hashlib
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

_INDEX = ".checksums"


def _root() -> Path:
    return Path(os.environ.get("QUIESCE_CACHE") or user_cache_path("quiesce")).absolute()


@functools.cache
def _temporary_root() -> str:
    root = tempfile.mkdtemp(prefix="quiesce-")
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root


def cache_dir(*parts: str) -> Path:
    """A folder under `QUIESCE_CACHE`, or else under the user's cache. It is safe to delete.

    Where that cannot be written, the folder is a temporary one that ends with the process.
    """
    folder = _root().joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(_temporary_root(), *parts)
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(*inputs: bytes | str) -> str:
    """A cache key that changes whenever any of the inputs does."""
    total = hashlib.sha256()
    for item in inputs:
        total.update(hashlib.sha256(item.encode() if isinstance(item, str) else item).digest())
    return total.hexdigest()[:24]


def source_digest(*packages: str) -> str:
    """A cache key for the code of quiesce's named subpackages, without importing them."""
    root = Path(__file__).parent.parent
    files = (file for name in packages for file in sorted((root / name).rglob("*.py")))
    return digest(*(file.read_bytes() for file in files))


def _checksum(path: Path) -> int | None:
    if not path.is_file():
        return None
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc


def checksums(folder: Path, pattern: str = "**/*") -> str:
    """A record of a folder's files, for `damaged_files`."""
    files = filter(Path.is_file, folder.glob(pattern))
    return json.dumps({str(file.relative_to(folder)): _checksum(file) for file in files})


def damaged_files(folder: Path, record: Path) -> list[Path] | None:
    """Those that have changed since their `checksums` were saved; None if the record is lost."""
    try:
        known = dict(json.loads(record.read_bytes()))
        return [folder / name for name, crc in known.items() if _checksum(folder / name) != crc]
    except (OSError, ValueError, TypeError):
        return None


def _is_whole(folder: Path) -> bool:
    return damaged_files(folder, folder / _INDEX) == []


def find_folder(section: str, key: str) -> Path | None:
    """The cache's folder for `key`, if it is there and undamaged. The cache may be read-only."""
    folder = _root() / section / key
    return folder if _is_whole(folder) else None


def cached_folder(section: str, key: str, fill: Callable[[Path], object]) -> Path:
    """The cache's folder for `key`, made by `fill` the first time, and again if it is damaged.

    `fill` works in a draft folder that is renamed once it returns, so a failed or interrupted run
    leaves nothing behind. A second process that wants the same key waits for the first.
    """
    if found := find_folder(section, key):
        return found

    from filelock import FileLock

    folder = cache_dir(section) / key
    with FileLock(folder.with_suffix(".lock")):
        if not _is_whole(folder):
            draft = folder.with_suffix(".part")
            for stale in (draft, folder):  # left by a killed process, or damaged
                shutil.rmtree(stale, ignore_errors=True)
            draft.mkdir()
            try:
                fill(draft)
                (draft / _INDEX).write_text(checksums(draft))
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder
