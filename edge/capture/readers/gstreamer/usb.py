"""Chooses the mode of a USB camera. Left to itself, v4l2src takes the largest mode or fails."""

from fractions import Fraction
from typing import Tuple

from edge.capture.faults import NO_USB_MODE, CaptureError
from edge.capture.readers.gstreamer.bindings import Gst


def nearest_mode(offered: Gst.Caps, width: int, height: int, rate: Fraction) -> Gst.Caps:
    """Returns the offered mode that is nearest in size, and among those in rate."""
    if offered.is_empty():
        raise CaptureError(NO_USB_MODE)

    def distance(mode: Gst.Structure) -> Tuple[int, float]:
        _, frames, seconds = mode.get_fraction("framerate")
        pixels = abs(mode.get_value("width") - width) + abs(mode.get_value("height") - height)
        return pixels, abs(frames / (seconds or 1) - rate)

    modes = [offered.get_structure(index).copy() for index in range(offered.get_size())]
    for mode in modes:
        mode.fixate_field_nearest_int("width", width)
        mode.fixate_field_nearest_int("height", height)
        mode.fixate_field_nearest_fraction("framerate", rate.numerator, rate.denominator)
    return Gst.Caps.from_string(min(modes, key=distance).to_string())
