"""Opens and demuxes containers in the same way with every supported release of PyAV."""

from contextlib import suppress
from typing import Any, Dict, Iterator, Optional

import av
from av.container import InputContainer

_RELEASE = int(av.__version__.split(".")[0])
# Before FFmpeg 8, rtsps:// ignores the options that check a certificate.
if _RELEASE < 17:
    raise ImportError("PyAV is older than release 17")

# Before release 19, which has no such argument, PyAV refuses a video whose title or other tag is not UTF-8.
_ANY_METADATA = {"metadata_errors": "replace"} if _RELEASE < 19 else {}


def open_container(source: Any, options: Dict[str, str], format: Optional[str] = None) -> InputContainer:
    """Opens an address, a device or a file object. Without a format, FFmpeg goes by the content."""
    return av.open(source, "r", format=format, container_options=options, **_ANY_METADATA)


def packets_of(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """Yields a stream's packets, except empty ones, which a decoder would take for the end."""
    # Before release 19, PyAV may raise IndexError after the last packet if a further stream has appeared midway.
    with suppress(IndexError):
        for packet in container.demux(stream):
            if packet.size:
                yield packet
