"""The patterns of `edge replay --start-from-name`."""

import re
from pathlib import Path

import pytest

from edge.core.errors import UserError
from edge.store.intervals import local_time
from edge.tools.replay.name_dates import NamePattern
from tests.store.conftest import zone  # noqa: F401


@pytest.fixture(autouse=True)
def in_central_europe(zone):  # noqa: F811
    zone("CET-1CEST,M3.5.0,M10.5.0/3")


@pytest.mark.parametrize(
    "pattern, name",
    [
        ("front_%Y%m%d_%H%M%S", "videos/front_20260301_093005.mp4"),
        ("front_%Y%m%d_%H%M%S.mp4", "front_20260301_093005.MP4"),
        ("%F %H.%M.%S", "2026-03-01 09.30.05"),
        ("%FT%T", "2026-03-01T09:30:05.mkv"),
        ("%d.%m.%y %H-%M-%S (1)", "1.3.26 9-30-05 (1).avi"),
        ("*_%Y%m%d_%H%M%S_*", "RecM01_20260301_093005_094500_67A2.mp4"),
        ("*%Y%m%d%H%M%S*", "ch1-20260301093005-20260301094500.ts"),
        ("%Y-%m-%d/%H/*/%M.%S", "/all/2026-03-01/09/front/30.05.mp4"),
        ("%Y%m%dT%H%M%SZ", "20260301T083005Z.mp4"),
        ("%Y%m%d_%H%M%S_UTC", "20260301_083005_UTC.mp4"),
        ("%FT%T%z", "2026-03-01T05:00:05-03:30.mp4"),
        ("%s", "1772353805.mp4"),
        ("%b %d %Y %I.%M.%S %p 100%%", "Mar 01 2026 09.30.05 AM 100%.mp4"),
    ],
)
def test_names_that_recorders_give(pattern, name):
    assert local_time(NamePattern(pattern).start_of(Path(name))) == "2026-03-01T09:30:05+01:00"


@pytest.mark.parametrize(
    "pattern, name, message",
    [
        ("%Y%m%d%H%M%S", "202603010930.mp4", "does not fit"),  # strptime alone reads this as 09:03:00
        ("%Y%m%d_%H%M%S", "front_20260301_093005.mp4", "with * for any text"),
        ("%Y%d%m", "20260331.mp4", "this is no date"),
        ("%Y%m%d", "01031012.mp4", "its year is 103"),
        ("%Y%m%d_%H%M", "20260329_0230.mp4", "skipped 2026-03-29 02:30:00"),
        ("%Y%m%d_%H%M", "20261025_0230.mp4", "--start 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00"),
        ("%H%M%S", "", "lacks the year"),
        ("yyyyMMdd", "", "lacks the year"),
        ("%Y%m%d_%H%m%S", "", "%m comes twice"),
        ("%Y%m%d_%I%M", "", "for a 24-hour clock"),
        ("%Y%m%d_%M", "", "no hour"),
        ("%Y%m%d %Z", "", "%Z is not known"),
        ("%Y%m%d%", "", "% is not known"),
    ],
)
def test_what_gives_no_certain_date_is_refused(pattern, name, message):
    with pytest.raises(UserError, match=re.escape(message)):
        NamePattern(pattern).start_of(Path(name))


def test_an_offset_tells_the_repeated_hour_from_the_first():
    pattern = NamePattern("%Y%m%d_%H%M%z")
    first, second = (pattern.start_of(Path(f"20261025_0230{offset}.mp4")) for offset in ("+0200", "+0100"))
    assert second - first == 3600
