"""How soon the daemon starts, takes an edit, shows a freeze and stops: python -m tests.service.response_times"""

import signal
import statistics
import time

from tests import tiny_models
from tests.capture.conftest import FakeCamera
from tests.helpers import Edge, until, write_video
from tests.service.conftest import Site, sees, wait_for_reports
from tests.service.footprint import own_folders

RUNS = 5


def seconds_of(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def show(title, seconds):
    print(f"{title}: median {statistics.median(seconds):.2f} s, {min(seconds):.2f} to {max(seconds):.2f} s")


def health_status(site):
    with Edge("health", "-c", site.file) as health:
        return health.process.wait()


def time_start_and_stop(site, environment=()):
    """Returns the seconds to the first record, and from SIGTERM to the exit."""
    with site.start(environment) as daemon:
        starting = seconds_of(lambda: until(lambda: daemon.records))
        wait_for_reports(1)
        return starting, seconds_of(daemon.stop)


def time_edit(site, daemon, labels, **sections):
    """Returns the seconds from saving these sections to a record with these labels."""
    site.save(**sections)
    return seconds_of(lambda: sees(daemon, *labels))


def measure_edits(site, daemon):
    write_video(site.folder / "green.avi", [tiny_models.spot_picture(top_left="green")] * 25)
    classes = [time_edit(site, daemon, [label], detection={"classes": [label]}) for label in ["red", "blue"] * RUNS]
    show("an edit of classes", classes)

    time_edit(site, daemon, ["red", "blue"], detection={"classes": None})
    cameras = [
        time_edit(site, daemon, labels, cameras={"a": {"source": source, "loop": True}})
        for source, labels in [("green.avi", ["green"]), ("clip.avi", ["red", "blue"])] * RUNS
    ]
    show("an edit of a camera", cameras)


def measure_health(site, daemon):
    until(lambda: health_status(site) == 0)
    show("edge health", [seconds_of(lambda: health_status(site)) for _ in range(15)])
    wait_for_reports(1)
    daemon.process.send_signal(signal.SIGSTOP)
    show("from SIGSTOP until health is critical", [seconds_of(lambda: until(lambda: health_status(site) == 2))])


def measure(folder):
    site = Site(folder)
    starts, stops = zip(*[time_start_and_stop(site) for _ in range(RUNS)])
    show("to the first record", starts)
    show("from SIGTERM to the exit", stops)

    with site.start() as daemon:
        sees(daemon, "red", "blue")
        measure_edits(site, daemon)
        measure_health(site, daemon)

    camera = FakeCamera(folder)
    camera.behave("read blocks")
    site.save(cameras={"a": {"source": "gst:fakesrc"}})
    stops = [time_start_and_stop(site, camera.environment)[1] for _ in range(RUNS)]
    show("from SIGTERM to the exit, with a camera that blocks and ignores signals", stops)


if __name__ == "__main__":
    with own_folders() as own_folder:
        measure(own_folder)
