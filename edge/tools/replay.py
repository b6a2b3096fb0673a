"""`edge replay`: sends a recording through a camera's rules, on the recording's own clock."""

import hashlib
import itertools
import logging
import os
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import BinaryIO, Iterator, Optional, Sequence, Tuple

from edge.capture.fitting import fit_to_camera
from edge.capture.recordings import Video, is_picture
from edge.config.options import CameraConfig, Config
from edge.core.detections import IMPOSSIBLE_OUTPUT
from edge.core.errors import UserError, suggest
from edge.core.events import Event
from edge.core.frame import Frame, FrameResult
from edge.inference.fitting.sizes import seen_size
from edge.inference.loader import open_backend
from edge.outputs.records import FrameRecordEncoder, event_record
from edge.outputs.sink import RecordSink
from edge.outputs.video_writer import AnnotatedVideo
from edge.scene.frame_rate import MIN_COUNTING_FPS
from edge.scene.rules import SceneRules, check_plan, make_plan
from edge.scene.totals import EventTotals
from edge.tools.recording_player import RecordingPlayer
from edge.util.files import sha256_of
from edge.util.logs import RepeatingFault

log = logging.getLogger(__name__)

_NO_TIMESTAMPS = (
    "%s gives no timestamps, so it is timed at a steady %.4g fps. "
    "If its rate varies, use an MP4 or MKV, and install PyAV or PyGObject"
)


def replay_video(
    config: Config,
    source: str,
    camera_name: Optional[str],
    stdout: BinaryIO,
    with_frames: bool,
    annotate: Optional[Path],
) -> None:
    """Writes the records of the events in a video, and logs their totals. `annotate` names a video to draw them in."""
    camera_name, camera = _choose_camera(config, camera_name)
    config = config.replace(cameras={camera_name: camera.replace(tracking=True)})
    path = _checked_video(source)
    # A bad file fails here, before a model is opened. The decoder is closed again, as a build needs the memory.
    with closing(Video(path)) as video:
        first_picture = fit_to_camera(video.first_frame.picture, camera)
    seen = seen_size(camera, (first_picture.width, first_picture.height))
    fps = video.fps
    if video.first_frame.timestamp is None:
        log.warning(_NO_TIMESTAMPS, path, fps)
    _warn_if_too_slow_to_count(camera, fps)
    printer = _RecordPrinter(stdout, _run_id(path, camera_name), config.device.name, with_frames)

    with ExitStack() as resources:
        annotated_video = resources.enter_context(closing(AnnotatedVideo(annotate, path, fps))) if annotate else None
        backend, labels = open_backend(config, pictures=[seen], check_layout=partial(check_plan, config))
        resources.callback(backend.close)
        plan = make_plan(config, labels, backend.layout.head.located)
        rules = plan.cameras[camera_name]
        player = RecordingPlayer(backend, plan, camera.max_fps, printer)

        totals = EventTotals()
        invalid_output_log = RepeatingFault(log)
        try:
            for frame in _timed_frames(path, camera_name, camera):
                result = player.play(frame)
                if result:
                    totals.add(result.events)
                    if result.detections.invalid:
                        invalid_output_log.report(IMPOSSIBLE_OUTPUT)
                if annotated_video:
                    annotated_video.add(frame.stream_time, frame.picture, result, rules, totals)
        except UserError:  # a recording that breaks off has been counted up to there
            _log_totals(player, fps, totals, rules)
            raise
    _log_totals(player, fps, totals, rules)


def _log_totals(player: RecordingPlayer, fps: float, totals: EventTotals, rules: SceneRules) -> None:
    log.info(
        "%d frames at %.4g fps, %d looked at, with %.2f looks per frame; %d objects",
        player.frames,
        fps,
        player.detected,
        player.looks_per_frame,
        totals.objects,
    )
    for line in rules.lines:
        log.info("%s", totals.of_line(line))
    for zone in rules.zones:
        log.info("%s", totals.of_zone(zone))


def _choose_camera(config: Config, name: Optional[str]) -> Tuple[str, CameraConfig]:
    """Returns the camera that --camera names, or else the only one, with its name."""
    cameras = config.cameras or {"camera": CameraConfig()}
    if name is None:
        if len(cameras) > 1:
            raise UserError(f"there are several cameras; name one with --camera: {', '.join(cameras)}")
        (name,) = cameras
    if name not in cameras:
        remedy = suggest(name, cameras) if config.cameras else "name the configuration with -c"
        raise UserError(f"--camera: there is no camera {name!r}; {remedy}")
    return name, cameras[name]


def _checked_video(source: str) -> Path:
    """Returns the video's path, or raises UserError if the source is no video file."""
    if "://" in source:
        raise UserError("`edge replay` reads a file, not an address; record the stream first")
    if not os.path.exists(source):
        raise UserError(f"{source}: there is no such file; check the name")
    video = Path(source)
    if not os.path.isfile(source) or is_picture(video):
        raise UserError(f"{source} is not a video file, so it has no clock; for pictures and folders use `edge detect`")
    return video


def _warn_if_too_slow_to_count(camera: CameraConfig, video_fps: float) -> None:
    detection_fps = min(video_fps, camera.max_fps or video_fps)
    if camera.lines and detection_fps < MIN_COUNTING_FPS:
        log.warning(
            "lines miss crossings at under %g frames a second; raise max_fps, or record at more", MIN_COUNTING_FPS
        )


def _run_id(video: Path, camera_name: str) -> str:
    """Returns an id that is the same for each replay of a video, so that their records can be compared."""
    return hashlib.sha256(f"{sha256_of(video)} {camera_name}".encode()).hexdigest()[:16]


def _timed_frames(path: Path, camera_name: str, camera: CameraConfig) -> Iterator[Frame]:
    """Yields every frame, timed from the recording's start."""
    with closing(Video(path)) as video:
        for number, (now, picture) in enumerate(video.frames()):
            # A record's time is cut off at milliseconds, so a rounding error must not leave it just below one.
            yield Frame(
                camera_name, number, fit_to_camera(picture, camera), now + 1e-6, arrived_at=now, stream_time=now
            )


class _RecordPrinter(RecordSink):
    """Prints the records that the daemon would give to its outputs."""

    def __init__(self, stdout: BinaryIO, run: str, device: str, with_frames: bool) -> None:
        self._stdout = stdout
        self._run = run
        self._device = device
        self._encoder = FrameRecordEncoder(run) if with_frames else None
        self._event_numbers = itertools.count(1)

    def write_frame(self, result: FrameResult) -> None:
        if self._encoder:
            self._stdout.write(self._encoder.encode(result))
            self._stdout.flush()

    def publish(self, events: Sequence[Event]) -> None:
        for event in events:
            event_id = f"{self._run}-{next(self._event_numbers)}"
            record = event_record(event, self._run, event_id, self._device, synced=False, files={})
            self._stdout.write(record.encode("ascii") + b"\n")
        self._stdout.flush()
