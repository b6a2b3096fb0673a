"""Reads pictures, videos and folders of them from the disk."""

import io
import itertools
import os
import re
import warnings
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Callable, Dict, Generator, Iterator, List, Optional, Tuple

import numpy as np

from edge.capture.faults import CameraFault, CaptureError, file_fault
from edge.capture.readers import open_methods_for, open_source
from edge.capture.readers.files import open_file
from edge.capture.readers.orientation import Orientation
from edge.capture.stream_clock import StreamClock, plausible_fps
from edge.config.camera_source import RECORDING, Source
from edge.config.options import CameraConfig
from edge.core.errors import UserError
from edge.core.limits import PICTURE_BYTES, check_frame, too_many_pixels
from edge.core.picture import Picture
from edge.util.identity import is_jetson

# A file with one of these suffixes is an error if it cannot be read. Any other is only left out.
_PICTURE_SUFFIX = re.compile(r"(?i)\.(avif|bmp|hei[cf]|jfif|jpe|jpe?g|p[gp]m|png|tiff?|webp)")
_VIDEO_SUFFIX = re.compile(r"(?i)\.(h?26[45]|avi|flv|m2?ts|m4v|mjpe?g|mkv|mov|mp4|mpg|ts|webm|y4m)")
# How JPEG, PNG, TIFF, WebP, BMP, PNM, and HEIF with AVIF start.
_PICTURE_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|II\*\0|MM\0\*|RIFF....WEBP|BM....\0{4}|P[1-6]\s+[#\d]|....ftyp(hei[cx]|mif1|avif)",
    re.DOTALL,
)
_NEXT_JPEG = re.compile(rb"\xff\xd9[\0\r\n]*\xff\xd8")  # which makes a file a raw MJPEG video
_TEXT = re.compile(rb"(?!YUV4MPEG)[^\x00-\x08]*")
_SNIFFED_BYTES = 4096
_MAX_MJPEG_FRAME_BYTES = 4 << 20
_NAMED_PER_SUFFIX = 10  # of the files that are left out. A data set has thousands of labels

_EXIF_ORIENTATION_TAG = 0x112
_JPEG_MARKER = b"\xff"
_JPEG_START = b"\xff\xd8"
_JPEG_START_OF_SCAN = b"\xff\xda"
_JPEG_END = b"\xff\xd9"

_EMPTY_FOLDER = CameraFault("failed", "there is no picture or video in this folder", "name the one that holds them")
_LARGE_PICTURE = CameraFault("failed", f"the limit for a picture is {PICTURE_BYTES >> 30} GiB", "scale it down")
_BAD_PICTURE = CameraFault(
    "failed", "this picture is damaged, or of a kind that OpenCV lacks", "save it as JPEG or PNG"
)


def is_picture(path: Path) -> bool:
    """Tells a still picture by its suffix, or else by its content."""
    if _PICTURE_SUFFIX.fullmatch(path.suffix):
        return True
    if _VIDEO_SUFFIX.fullmatch(path.suffix) or not _PICTURE_START.match(_start_of(path, _SNIFFED_BYTES)):
        return False
    return not _NEXT_JPEG.search(_start_of(path, _MAX_MJPEG_FRAME_BYTES))


def _start_of(path: Path, size: int) -> bytes:
    """Returns a file's first bytes, or none if it cannot be read. A pipe is left alone, since it would lose them."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return b""
    with _naming(path), open_file(path) as file:
        return file.read(size)


def files_in(path: Path, on_left_out: Callable[[str], None]) -> List[Path]:
    """Returns a folder's pictures and videos by name, without hidden files and subfolders. A file gives itself.

    `on_left_out` gets messages that name the other files.
    """
    if not os.path.isdir(path):
        return [path]
    try:
        entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith(".") and not entry.is_dir())
    except OSError as error:
        raise CaptureError(file_fault(error), path) from None
    files = []
    left_out: Dict[str, List[str]] = {}
    for entry in entries:
        if may_hold_frames(entry):
            files.append(entry)
        else:
            left_out.setdefault(entry.suffix, []).append(entry.name)
    for names in left_out.values():
        listed = ", ".join(names[:_NAMED_PER_SUFFIX])
        if len(names) > _NAMED_PER_SUFFIX:
            listed += f" and {len(names) - _NAMED_PER_SUFFIX} more of that kind"
        on_left_out(f"{path}: no picture or video can be read from {listed}; left out")
    if not files:
        raise CaptureError(_EMPTY_FOLDER, path)
    return files


def may_hold_frames(path: Path) -> bool:
    """Tells a picture or a video, even a broken one, from other files."""
    return bool(_PICTURE_SUFFIX.fullmatch(path.suffix) or _VIDEO_SUFFIX.fullmatch(path.suffix)) or _gives_a_frame(path)


def _gives_a_frame(path: Path) -> bool:
    try:
        is_text = _TEXT.fullmatch(_start_of(path, _SNIFFED_BYTES))  # which is quicker to ask than a reader
        if is_text and not is_picture(path):
            return False
        with closing(frames_of(path)) as frames:
            next(frames)
    except UserError:
        return False
    return True


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Puts a file's name before a failure to read it."""
    try:
        yield
    except CaptureError as error:
        raise CaptureError(error.fault, path) from None
    except OSError as error:
        raise CaptureError(file_fault(error), path) from None


def _is_cut_jpeg(content: bytes) -> bool:
    """Tells a JPEG that has no end marker after its first scan. Some releases of OpenCV fill in what is missing.

    An end marker before that scan belongs to a thumbnail.
    """
    if not content.startswith(_JPEG_START):
        return False
    offset = len(_JPEG_START)
    while True:
        marker = content[offset : offset + 2]
        if len(marker) < 2 or not marker.startswith(_JPEG_MARKER) or marker == _JPEG_START_OF_SCAN:
            return content.rfind(_JPEG_END) < offset
        if marker == b"\xff\xff":  # padding
            offset += 1
        else:
            segment_length = int.from_bytes(content[offset + 2 : offset + 4], "big")
            offset += len(marker) + segment_length


def _check_size_and_read_orientation(path: Path, content: bytes) -> Orientation:
    """Returns a picture's EXIF orientation. Raises UserError for one that is too large, before it is decoded.

    OpenCV 4.1.1 misses the orientation of a PNG, and of a JPEG whose XMP comes first.
    """
    from PIL import Image  # imported late, so that a camera's capture process does without it

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "WEBP", "TIFF", "BMP", "PPM"))
            check_frame(*image.size)
            if image.format == "TIFF":  # OpenCV turns these by itself
                return Orientation()
            return Orientation.from_exif(image.getexif().get(_EXIF_ORIENTATION_TAG))
    except (UserError, Image.DecompressionBombError):
        raise too_many_pixels(path) from None
    except Exception:  # damaged metadata raises all kinds, and is no reason to refuse the picture
        return Orientation()


def _decode(content: bytes) -> Optional[np.ndarray]:
    import cv2  # imported late, so that a video's capture process does without it

    if _is_cut_jpeg(content):
        return None
    try:
        return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error:
        return None


def read_picture(path: Path) -> Picture:
    """Reads a picture as 8-bit BGR, turned as its EXIF data says."""
    with _naming(path), open_file(path) as file:
        if path.stat().st_size > PICTURE_BYTES:
            raise CaptureError(_LARGE_PICTURE)
        content = file.read()
    orientation = _check_size_and_read_orientation(path, content)
    pixels = _decode(content)
    if pixels is None:
        raise CaptureError(_BAD_PICTURE, path)
    return Picture(np.ascontiguousarray(orientation.upright(pixels)))


class Video:
    """An open video file that has given its first frame. Failures are UserErrors that name it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        camera = CameraConfig(source=Source(RECORDING, os.path.abspath(path)))
        with _naming(path):
            source = open_source(open_methods_for(camera, is_jetson(Path("/"))))
        self._reader = source.reader
        self.first_frame = source.first_frame
        self.fps = plausible_fps(source.reader.fps)

    def frames(self) -> Iterator[Tuple[float, Picture]]:
        """Yields every frame with its seconds since the first. A file that ends early fails after its last one."""
        clock = StreamClock(self.fps)
        with _naming(self._path):
            for frame in itertools.chain([self.first_frame], iter(self._reader.read, None)):
                yield clock.advance(frame.timestamp), frame.picture

    def close(self) -> None:
        self._reader.close()


def frames_of(path: Path) -> Generator[Picture, None, None]:
    """Yields every frame of a file. Raises UserError for a broken one, after the frames that could be read."""
    if is_picture(path):
        yield read_picture(path)
        return
    with closing(Video(path)) as video:
        for _, picture in video.frames():
            yield picture
