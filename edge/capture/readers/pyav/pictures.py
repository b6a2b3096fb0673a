"""Turns PyAV's decoded frames into pictures."""

import math
from typing import Optional

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from edge.capture.readers.base import array_of_shape, interleave
from edge.capture.readers.orientation import Orientation
from edge.core.colour import Colour, Matrix
from edge.core.limits import check_frame
from edge.core.picture import NV12, Picture

# By the numbers of ITU-T H.273. SMPTE 240M, number 7, is within a level or two of BT.709.
_MATRICES = {1: Matrix.BT709, 7: Matrix.BT709, 9: Matrix.BT2020, 10: Matrix.BT2020}
_UNSPECIFIED = 2
_PLANAR_420 = ("yuv420p", "yuvj420p")


class PictureConverter:
    """Converts the frames of one stream. Their size and format may change at any time."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self.orientation: Optional[Orientation] = None  # once a frame has been converted

    def convert(self, frame: av.VideoFrame, into: Optional[np.ndarray]) -> Picture:
        """Returns NV12 for YUV of even size, and BGR otherwise. The pixels go into `into` if it has their shape."""
        check_frame(frame.width, frame.height)
        if self.orientation is None:
            # Only the first frame is asked, since a frame whose side data was read lives until garbage is collected.
            self.orientation = _orientation_of(frame)
        # Pictures keep their transfer function as it is, but PyAV 17 refuses to convert a frame with a logarithmic one.
        frame.color_trc = _UNSPECIFIED
        if frame.format.is_rgb or frame.format.has_palette or frame.width % 2 or frame.height % 2:
            return self._to_bgr(frame, self.orientation, into)
        return self._to_nv12(frame, self.orientation, into)

    def _to_bgr(self, frame: av.VideoFrame, orientation: Orientation, into: Optional[np.ndarray]) -> Picture:
        bgr = orientation.upright(self._reformatter.reformat(frame, format="bgr24", threads=1).to_ndarray())
        pixels = array_of_shape(bgr.shape, into)
        pixels[:] = bgr
        return Picture(pixels)

    def _to_nv12(self, frame: av.VideoFrame, orientation: Orientation, into: Optional[np.ndarray]) -> Picture:
        colour = Colour(_MATRICES.get(frame.colorspace, Matrix.BT601), frame.color_range == ColorRange.JPEG)
        if frame.format.name not in _PLANAR_420:
            levels = ColorRange.JPEG if colour.full_range else ColorRange.MPEG
            frame = self._reformatter.reformat(
                frame, format="yuv420p", src_color_range=levels, dst_color_range=levels, threads=1
            )
        luma, u, v = (orientation.upright(_without_padding(plane)) for plane in frame.planes)
        height, width = luma.shape
        pixels = array_of_shape((height * 3 // 2, width), into)
        pixels[:height] = luma
        interleave(u, v, pixels[height:])
        return Picture(pixels, NV12, colour)


def _orientation_of(frame: av.VideoFrame) -> Orientation:
    try:
        matrix = frame.side_data.get("DISPLAYMATRIX")
    except ValueError:
        # Before release 19, PyAV gives none of a frame's side data if it does not know one kind, such as EXIF.
        angle = math.radians(frame.rotation)  # anticlockwise
        cosine = round(math.cos(angle))
        sine = round(math.sin(angle))
        return Orientation.from_display_matrix([cosine, -sine, 0, sine, cosine])
    return Orientation.from_display_matrix(memoryview(matrix).cast("i")) if matrix else Orientation()


def _without_padding(plane: "av.video.plane.VideoPlane") -> np.ndarray:
    return np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))
