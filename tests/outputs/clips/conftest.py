from functools import lru_cache

import pytest

from edge.capture.readers import has_reader
from tests.capture.clips import write_clip
from tests.capture.servers import need_elements, need_stream_reader
from tests.outputs.clips.rig import FPS


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """Returns a function that gives a numbered video with the options of `write_clip`."""

    @lru_cache(maxsize=None)
    def make(suffix=".mp4", frames=400, key_every=10, **options):
        need_stream_reader()
        if not has_reader("pyav"):
            need_elements("avdec_h264")
        path = tmp_path_factory.mktemp("video") / f"video{suffix}"
        return write_clip(path, frames=frames, fps=FPS, key_every=key_every, **options)

    return make
