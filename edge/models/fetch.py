"""Turns `model.source` into a checked file on the disk."""

import hashlib
import logging
import os
import re
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple, Optional

from edge.core.errors import UserError
from edge.core.limits import MODEL_BYTES
from edge.models import engine_file
from edge.models.catalogue import CatalogueEntry, catalogue
from edge.models.download import download
from edge.util.files import atomic_write, ensure_writable, locked, sha256_of
from edge.util.masking import origin

log = logging.getLogger(__name__)

# Part of a converted file's name. Raise it when a converter changes what it makes.
_CONVERTER_VERSION = 1
_OTHER_FORMATS = (".pt", ".pth", ".safetensors", ".tflite", ".weights")


class ModelFile(NamedTuple):
    name: str
    path: Path
    sha256: str
    entry: Optional[CatalogueEntry]  # if it is from the catalogue

    @property
    def is_engine(self) -> bool:
        return self.path.suffix.lower() in engine_file.SUFFIXES


def cached_path(name: str, cache: Path) -> Path:
    """Returns where a catalogue model's ONNX file lies once it is fetched."""
    entry = catalogue()[name]
    file_name = f"{name}-v{_CONVERTER_VERSION}.onnx" if entry.convert else _file_name(entry.url)
    return cache / "models" / file_name


def stored_path(source: str, cache: Path) -> Path:
    """Returns where the model that `source` names lies, or would lie once it is fetched."""
    if source in catalogue():
        return cached_path(source, cache)
    if "://" in source:
        return _download_path(source, _shown_name(source), cache)
    return Path(source)


def fetch(source: str, sha256: Optional[str], cache: Path) -> ModelFile:
    """Returns the model that `source` names, which is downloaded into the cache if need be.

    Raises DownloadError, or UserError for a file that is unusable or does not have the hash `sha256`.
    """
    entry = catalogue().get(source)
    is_address = "://" in source
    name = _shown_name(source) if is_address else Path(source).name
    if name.lower().endswith(_OTHER_FORMATS):
        raise UserError(f"{name} is neither an ONNX file nor a TensorRT engine; export it to ONNX")
    path = stored_path(source, cache)
    if entry:
        actual = _ensure_converted(entry, path) if entry.convert else _ensure_downloaded(entry.url, path, entry.sha256)
    elif is_address:
        actual = _ensure_downloaded(source, path, sha256)
    else:
        actual = _hash_local_file(path)
    if sha256 and actual != sha256:
        raise UserError(f"the sha256 of {path} is {actual}, not {sha256}; replace the file, or correct model.sha256")
    return ModelFile(re.sub(r"(?i)\.onnx$", "", name), path, _hash_with_weights(path, actual), entry)


def _file_name(url: str) -> str:
    """Returns the last part of an address's path, in a form that is safe as a file's name."""
    after_login = url.rpartition("@")[2]
    before_query = re.split("[?#]", after_login)[0]
    last_part = before_query.rpartition("/")[2]
    return re.sub(r"[^\w.-]", "_", last_part)[-100:]


def _shown_name(url: str) -> str:
    """Names a model after its host, since the last part of an address may be a key."""
    if url.startswith("hf://"):
        return _file_name(url)
    suffix = Path(_file_name(url)).suffix.lower()
    if suffix not in (*engine_file.SUFFIXES, *_OTHER_FORMATS):
        suffix = ".onnx"
    return _file_name(origin(url)) + suffix


def _download_path(url: str, name: str, cache: Path) -> Path:
    """Returns where a download is cached. A copy that an older release has cached is linked to that path."""
    url_hash = hashlib.sha256(url.encode()).hexdigest()[:12]
    path = cache / "models" / f"{url_hash}-{name}"
    with suppress(OSError):  # releases up to 0.2 named the file after the last part of its address
        os.link(path.with_name(f"{url_hash}-{_file_name(url)}"), path)
    return path


def _hash_local_file(path: Path) -> str:
    try:
        status = path.stat()
        if not S_ISREG(status.st_mode) or status.st_size > MODEL_BYTES:
            raise UserError(f"{path} is not a file of at most {MODEL_BYTES >> 30} GiB; correct model.source")
        return sha256_of(path)
    except OSError as error:
        raise UserError(f"cannot read the model {path}: {error.strerror}; correct model.source") from None


def _hash_with_weights(path: Path, file_hash: str) -> str:
    """Extends a model's hash to weights that PyTorch has exported apart, since new weights need a new engine."""
    weights = path.with_name(f"{path.name}.data")
    if not weights.is_file():
        return file_hash
    return hashlib.sha256((file_hash + sha256_of(weights)).encode()).hexdigest()


def _matching_hash(path: Path, expected: Optional[str]) -> Optional[str]:
    """Returns the file's hash, or None if the file is absent or has another hash than the expected one."""
    if not path.exists():
        return None
    actual = sha256_of(path)
    return actual if expected in (None, actual) else None


def _ensure_downloaded(url: str, path: Path, sha256: Optional[str]) -> str:
    """Downloads a file unless a good copy is there already, and returns its hash."""
    cached_hash = _matching_hash(path, sha256)
    if cached_hash:
        return cached_hash
    ensure_writable(path.parent, "paths.cache")
    with locked(path.parent, lambda: log.info("waiting for another download")):
        if not _matching_hash(path, sha256):  # the process that held the lock may have fetched it
            if path.exists():
                log.warning("the sha256 of %s is not %s; downloading it again", path, sha256)
            download(url, path, sha256)
    return sha256_of(path)


def _ensure_converted(entry: CatalogueEntry, path: Path) -> str:
    """Downloads weights and converts them to ONNX, unless a good result is there already, and returns its hash.

    That hash depends on the libraries that made the file, so it is kept beside the file, and not in the catalogue.
    """
    hash_file = path.with_suffix(".sha256")
    if hash_file.exists():
        cached_hash = _matching_hash(path, hash_file.read_text(encoding="ascii", errors="replace"))
        if cached_hash:
            return cached_hash

    from edge.models.detr import convert  # imports onnx, which takes much memory

    weights = path.with_name(f"{entry.sha256[:12]}-{_file_name(entry.url)}")
    _ensure_downloaded(entry.url, weights, entry.sha256)
    ensure_writable(path.parent, "paths.cache")
    log.info("converting %s to ONNX", weights.name)
    content = convert(weights).SerializeToString()
    new_hash = hashlib.sha256(content).hexdigest()
    with locked(path.parent):
        with atomic_write(path) as file:
            file.write(content)
        with atomic_write(hash_file) as file:
            file.write(new_hash.encode())
    return new_hash
