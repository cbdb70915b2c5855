"""The output folder, in which a study replaces only what a study wrote."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterable
from pathlib import Path

MANIFEST = ".asc-study.json"
_DIGESTS = "asc-study digests"


class Folder:
    """A manifest holds the digest of each file as it was written, so one edited since is safe too."""

    def __init__(self, path: str | os.PathLike[str], names: Iterable[str]) -> None:
        """Refuses at once if any of `names` could not be written later."""
        self._path = Path(path)
        if self._path.exists() and not self._path.is_dir():
            raise ValueError(f"{self._path} is a file, and a study's output needs a folder")
        self._path.mkdir(parents=True, exist_ok=True)
        if not os.access(self._path, os.W_OK):
            raise ValueError(f"cannot write to the folder {self._path}")
        for name in names:
            self._own_digests(name)

    def write(self, name: str, content: bytes) -> None:
        # The manifest comes first and knows both versions, so an interruption never disowns the file.
        digests = self._manifest() | {name: [*self._own_digests(name), _digest(content)]}
        self._replace(MANIFEST, json.dumps({_DIGESTS: digests}, indent=2).encode())
        self._replace(name, content)

    def _own_digests(self, name: str) -> list[str]:
        """The digest of the file, if it is there. Raises if it is somebody else's."""
        path, known = self._path / name, self._manifest().get(name, [])
        if not os.path.lexists(path):
            return []
        if path.is_symlink() or not path.is_file() or (digest := _digest(path.read_bytes())) not in known:
            raise _refusal(path)
        return [digest]

    def _manifest(self) -> dict[str, list[str]]:
        path = self._path / MANIFEST
        if not os.path.lexists(path):
            return {}
        try:
            return dict(json.loads(path.read_bytes())[_DIGESTS])
        except (ValueError, LookupError, TypeError):
            raise _refusal(path) from None

    def _replace(self, name: str, content: bytes) -> None:
        draft = self._path / f".{uuid.uuid4().hex}.part"
        try:
            draft.write_bytes(content)
            draft.replace(self._path / name)
        finally:
            draft.unlink(missing_ok=True)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _refusal(path: Path) -> FileExistsError:
    return FileExistsError(
        f"{path} is in the way: no study wrote it, or it was changed since; move it, or choose another folder"
    )
