"""Keeps what child processes have found out about resizing one model, so that no later start has to ask again."""

import json
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Dict, Iterator, Optional

from edge.inference.fitting.sizes import parse_size, size_text
from edge.models.shapes import InputSize
from edge.util.files import atomic_write, ensure_writable, locked


class FitRecord:
    """The content of a JSON file in the cache. Whatever is missing from that is found out again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.native_size: Optional[InputSize] = None
        self.stride: Optional[int] = None  # the model's largest
        self.has_no_stride = False  # the model does not pad its pictures, or does not run on the CPU
        self.hashes: Dict[str, str] = {}  # of the resized copies, by their size as text
        self.refusals: Dict[str, str] = {}  # why there is no copy, by the size as text
        self._read()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Locks the folder, and saves the record after the block. Raises UserError if the folder cannot be written."""
        ensure_writable(self.path.parent, "paths.cache")
        with locked(self.path.parent):
            self._read()  # another process may have added to it
            yield
            self._write()

    def save(self) -> None:
        """Adds what is known here to the file. Raises UserError if the folder cannot be written."""
        with self.changing():
            pass

    def _read(self) -> None:
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            stored = json.loads(self.path.read_bytes())
            if stored["native_size"]:
                self.native_size = parse_size(stored["native_size"])
            self.stride = stored["stride"] or self.stride
            self.has_no_stride = stored["has_no_stride"] or self.has_no_stride
            self.hashes.update(stored["hashes"])
            self.refusals.update(stored["refusals"])

    def _write(self) -> None:
        stored = {
            "native_size": size_text(self.native_size) if self.native_size else None,
            "stride": self.stride,
            "has_no_stride": self.has_no_stride,
            "hashes": self.hashes,
            "refusals": self.refusals,
        }
        with suppress(OSError), atomic_write(self.path) as file:
            file.write(json.dumps(stored).encode())
