"""The file that `edge engine export` writes: the detector's engine alone, or a bundle with the classifiers' engines.

A bundle is a ZIP archive of the engines' files. Each is named after its section, as in `classifiers.helmet.engine`.
"""

import io
import zipfile
from typing import TYPE_CHECKING, BinaryIO, Dict, List, Mapping

from edge.core.errors import UserError

if TYPE_CHECKING:
    from edge.inference.gpu.engine_source import ExportedEngine

DETECTOR = "model"  # its section in the configuration
_SUFFIX = ".engine"
_ZIP_MAGIC = b"PK\x03\x04"


def pack(engines: Mapping[str, bytes]) -> bytes:
    """Returns the content of an export. `engines` has each engine's file from the cache, by its section."""
    if list(engines) == [DETECTOR]:
        return engines[DETECTOR]
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for section, engine in engines.items():
            # A ZipInfo has a fixed date. So the same engines give the same file, which a fleet need not deploy again.
            archive.writestr(zipfile.ZipInfo(section + _SUFFIX), engine)
    return content.getvalue()


def unpack(file: BinaryIO) -> Dict[str, "ExportedEngine"]:
    """Returns an export's engines, by their sections. Raises UserError if the file is damaged, or is no export."""
    content = file.read()
    if not content.startswith(_ZIP_MAGIC):
        return {DETECTOR: _read_engine(content, file.name)}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {
                member.filename[: -len(_SUFFIX)]: _read_engine(
                    archive.read(member), f"{member.filename} in {file.name}"
                )
                for member in _members_of_bundle(archive)
            }
    except (zipfile.BadZipFile, EOFError, NotImplementedError, ValueError):  # by where the damage lies
        raise UserError(f"{file.name} is damaged, or not from `edge engine export`; copy it again") from None


def _members_of_bundle(archive: zipfile.ZipFile) -> List[zipfile.ZipInfo]:
    """Raises BadZipFile for an archive that `pack` has not made, such as a PyTorch file."""
    members = archive.infolist()
    for member in members:
        is_plain = member.compress_type == zipfile.ZIP_STORED and not member.flag_bits
        if not (is_plain and member.filename.endswith(_SUFFIX)):
            raise zipfile.BadZipFile
    return members


def _read_engine(content: bytes, name: str) -> "ExportedEngine":
    from edge.inference.gpu.engine_source import read_export  # only now, since it imports TensorRT

    stream = io.BytesIO(content)
    stream.name = name
    return read_export(stream)
