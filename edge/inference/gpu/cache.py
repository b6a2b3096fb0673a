"""The folder of engines, timing caches and compiled kernels."""

import hashlib
import json
import logging
import re
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Collection, Dict, Iterator, List, Mapping, NamedTuple, Optional

from edge.inference.gpu import sealed
from edge.models.calibration_table import CalibrationTable
from edge.util.files import ensure_writable, locked

log = logging.getLogger(__name__)

_WORDS_FOR_NONE = {"input_size": "native", "inputs": "not given", "head": "the family's"}


class BuildOptions(NamedTuple):
    """What the user asks of an engine."""

    precision: str
    io_precision: str
    batch: int
    table: Optional[CalibrationTable]
    speed_rewrites: bool = True  # False is for measuring the bare engine of the file as it came
    inputs: Optional[str] = None  # `model.inputs` as text, since those values are built in


class EngineKey(NamedTuple):
    """All that makes an engine stale when it changes. Thresholds, labels and preprocessing are not part of it.

    The fields' names are hashed into the engine's file name. So to rename one makes every board build again. A field
    with a default is left out while it has that value, so that engines from before it was added stay valid.
    """

    model_sha256: str
    tensorrt: str
    gpu: str
    architecture: str
    precision: str
    io_precision: str
    batch: int
    input_size: Optional[str]
    calibration_sha256: Optional[str]
    inputs: Optional[str] = None
    head: Optional[str] = None  # "given" where the user describes the outputs, so that the graph's tail must stay

    def as_stored(self) -> Dict[str, Any]:
        fields = self._asdict().items()
        return {name: value for name, value in fields if value is not None or name not in self._field_defaults}

    def differences(self, stored: Mapping[str, Any]) -> Dict[str, Any]:
        """Returns the fields in which a stored key differs from this one, with their stored values."""
        return {name: stored.get(name) for name, value in self._asdict().items() if stored.get(name) != value}


def shown_key_value(name: str, value: Any) -> str:
    """Words a field of an engine's key for a message."""
    return _WORDS_FOR_NONE.get(name, "None") if value is None else str(value)


class CachedEngine(NamedTuple):
    path: Path
    header: Optional[sealed.Header]  # None if the file is damaged


def _name_prefix(key: EngineKey) -> str:
    return f"{key.model_sha256[:12]}-trt{key.tensorrt}-{key.precision}"


class EngineCache:
    """Names, lists and locks the files in the `engines` folder of the cache."""

    def __init__(self, cache: Path) -> None:
        self.folder = cache / "engines"

    def engine_path(self, key: EngineKey) -> Path:
        """Returns the file to load: the rewritten engine, or else a bare one if only that is there."""
        rewritten = self.rewritten_path(key)
        bare = self.bare_path(key)
        return bare if bare.exists() and not rewritten.exists() else rewritten

    def bare_path(self, key: EngineKey) -> Path:
        """Returns the path of an engine with the file's own inputs and outputs, as releases up to 0.2 build it."""
        digest = hashlib.sha256(json.dumps(key.as_stored(), sort_keys=True).encode()).hexdigest()
        return self.folder / f"{_name_prefix(key)}-{digest[:12]}.engine"

    def rewritten_path(self, key: EngineKey) -> Path:
        """Returns the path of an engine whose graph was rewritten for speed. Release 0.2 could not read its outputs."""
        bare = self.bare_path(key)
        return bare.with_name(f"{bare.stem}-v2.engine")

    def size_record_path(self, key: EngineKey) -> Path:
        """Returns the path of what is noted about the engines that have this key, but for the input size."""
        return self.bare_path(key._replace(input_size=None)).with_suffix(".sizes")

    def timing_path(self, key: EngineKey) -> Path:
        """Returns the path of TensorRT's timing cache, which serves every model on one GPU and TensorRT."""
        return self.folder / re.sub(r"[^\w.]+", "-", f"{key.gpu} {key.architecture} trt{key.tensorrt}.timing")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Locks the whole folder. Two builds at once would exhaust a board's memory and spoil each other's timings."""
        ensure_writable(self.folder, "paths.cache")
        with locked(self.folder, lambda: log.info("waiting for another process to finish its engine build")):
            yield

    def engines(self, name_prefix: str = "") -> List[CachedEngine]:
        """Lists the engines, damaged ones included."""
        engines = []
        for path in sorted(self.folder.glob(f"{name_prefix}*.engine")):
            header = None
            with suppress(sealed.Damaged):
                header, _ = sealed.read(path)
            engines.append(CachedEngine(path, header))
        return engines

    def engines_at_any_size(self, key: EngineKey) -> Dict[Path, sealed.Header]:
        """Returns the headers of the sound engines that have this key, but for the input size."""
        headers = {}
        for path, header in self.engines(_name_prefix(key)):
            if header and set(key.differences(header["key"])) <= {"input_size"}:
                headers[path] = header
        return headers

    def why_absent(self, key: EngineKey, model_name: str) -> str:
        """Words how the most similar cached engine of this model differs from the wanted one."""
        differences = []
        for _, header in self.engines():
            if header and (header["model"] == model_name or header["key"]["model_sha256"] == key.model_sha256):
                differences.append(key.differences(header["key"]))
        if not differences:
            return "none is cached"
        fewest = min(differences, key=len)
        listed = ", ".join(f"{name} was {shown_key_value(name, value)}" for name, value in fewest.items())
        return f"in the cached one, {listed}"

    def prune(self, kept: Collection[Path]) -> List[Path]:
        """Removes the engines, their size records and what killed writers left, but not `kept`. Returns those paths.

        Timings and kernels are small, and stay.
        """
        removed = []
        with self.writing():
            for path in sorted(self.folder.iterdir()):
                if path.suffix in (".engine", ".sizes", ".part") and path not in kept:
                    path.unlink()
                    removed.append(path)
        return removed
