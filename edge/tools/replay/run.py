"""`edge replay`: sends recordings through a camera's rules, on the recordings' own clock."""

import logging
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import BinaryIO, Iterable, Optional, Sequence, Tuple

from edge.config.alert_checks import alert_problems
from edge.config.attribute_checks import check_alert_labels
from edge.config.options import CameraConfig, Config
from edge.config.tree import ConfigError
from edge.core.detections import IMPOSSIBLE_OUTPUT
from edge.core.errors import UserError, suggest
from edge.inference.classifiers import naming_classifier, open_classifier
from edge.inference.fitting.sizes import seen_size
from edge.inference.loader import open_backend
from edge.inference.scheduling.crop_runner import CropRunner
from edge.outputs.video_writer import AnnotatedVideo
from edge.scene.frame_rate import MIN_COUNTING_FPS
from edge.scene.rules import check_plan, make_plan
from edge.scene.totals import EventTotals
from edge.tools.replay.counts import CountOptions, ReplayCounts
from edge.tools.replay.files import BrokenFiles, ReplayFile, find_videos, name_some, readable_files
from edge.tools.replay.hidden_classes import hint_at_hidden_classes
from edge.tools.replay.name_dates import NamePattern
from edge.tools.replay.player import RecordingPlayer
from edge.tools.replay.plugins import ReplayPlugins
from edge.tools.replay.progress import ReplayProgress
from edge.tools.replay.sink import ReplaySink, run_id
from edge.tools.replay.summary import ReplaySummary
from edge.tools.replay.timeline import Dating, ReplayTimeline
from edge.util.logs import RepeatingFault
from edge.util.progress import progress_bar, shows_bars
from edge.util.quoting import quoted

log = logging.getLogger(__name__)

_NO_TIMESTAMPS = (
    "%s gives no timestamps, so it is timed at a steady %.4g fps. "
    "If its rate varies, use an MP4 or MKV, and install PyAV or PyGObject"
)


def replay_video(
    config: Config,
    videos: Sequence[str],
    camera_name: Optional[str],
    stdout: BinaryIO,
    with_frames: bool,
    annotate: Optional[Path],
    dating: Dating = None,
    count_options: Optional[CountOptions] = None,
    with_plugins: bool = False,
) -> None:
    """Writes the records of the events in videos, or with `count_options` their counts, and logs their totals.

    `videos` are files or folders, and `annotate` names a video to draw in. If a file is broken, this raises UserError
    once all that can be read has been counted.
    """
    camera_name, camera = _choose_camera(config, camera_name)
    other_cameras = {name: other for name, other in config.cameras.items() if name != camera_name}
    config = _with_one_camera(config, camera_name, camera)
    is_dated = dating is not None
    if count_options:
        _check_counting(camera_name, camera, count_options, is_dated)
    pattern = dating if isinstance(dating, NamePattern) else None
    files = find_videos(videos, pattern, camera)
    readable = readable_files(files)
    _warn_of_timing(camera, readable)
    broken = BrokenFiles(len(files))
    timeline = ReplayTimeline(files, camera_name, camera, dating, broken.add)

    with ExitStack() as resources:
        annotated_video = resources.enter_context(closing(_open_annotated(annotate, files))) if annotate else None
        plugins = resources.enter_context(closing(ReplayPlugins(config))) if with_plugins else None
        pictures = sorted({seen_size(camera, file.frame_size) for file in readable})
        check_layout = partial(check_plan, config, other_cameras=other_cameras)
        backend, labels = open_backend(config, pictures=pictures, check_layout=check_layout)
        resources.callback(backend.close)
        plan = make_plan(config, labels, backend.layout.head.located, other_cameras)
        rules = plan.cameras[camera_name]
        crop_runner = resources.enter_context(closing(CropRunner()))
        _open_classifiers(config, rules.classifiers, crop_runner)

        summary = ReplaySummary(rules)
        listeners = [summary.add_event]
        counts = None
        if count_options:
            counts = ReplayCounts(camera_name, camera, count_options, has_true_time=lambda: timeline.has_true_time)
            resources.callback(counts.close)
            listeners.append(counts.add_event)
        sink = ReplaySink(
            stdout=None if counts else stdout,
            run=run_id(files, camera_name, timeline.first_time if is_dated else None),
            device=config.device.name,
            timeline=timeline,
            with_frames=with_frames,
            listeners=listeners,
            plugins=plugins,
        )
        player = RecordingPlayer(backend, plan, camera.max_fps, sink, crop_runner)

        try:
            _play(timeline, player, counts, annotated_video, summary.totals)
        finally:  # hours of counting are worth having, also after Ctrl-C or a failure
            if counts:
                counts.write(stdout, timeline.first_time, timeline.last_time)
            if player.detected:
                summary.log(readable, player, player.scenes[camera_name].uncounted_crossings)
        hint_at_hidden_classes(config, backend, labels, rules, readable, summary.lines_without_crossings())
    broken.raise_if_any()


def _open_classifiers(config: Config, names: Iterable[str], crop_runner: CropRunner) -> None:
    """Hands each classifier to the runner as soon as it is open, so that it is closed even if the next one fails."""
    loaded = {}
    for name in names:
        with naming_classifier(name):
            loaded[name] = open_classifier(config, name)
        crop_runner.change(loaded)
        check_alert_labels(config, name, loaded[name].labels)


def _play(
    timeline: ReplayTimeline,
    player: RecordingPlayer,
    counts: Optional[ReplayCounts],
    annotated_video: Optional[AnnotatedVideo],
    totals: EventTotals,
) -> None:
    invalid_output_log = RepeatingFault(log)
    total_bytes = sum(file.bytes for file in timeline.files)
    with closing(timeline.frames()) as frames, progress_bar("replay", total_bytes) as show_progress:
        progress = ReplayProgress(timeline.files, show_progress) if shows_bars() else None
        for frame in frames:
            result = player.play(frame)
            scene = player.scenes[frame.camera]
            if result and result.detections.invalid:
                invalid_output_log.report(IMPOSSIBLE_OUTPUT)
            if counts:
                counts.add_frame(frame, 1 / timeline.file.fps, player.last_frame_had_turn, scene.blind)
            if annotated_video:
                annotated_video.add(frame.stream_time, frame.picture, result, scene.rules, totals)
            if progress:
                progress.update(timeline.file, timeline.frames_of_file)
    player.finish()


def _choose_camera(config: Config, name: Optional[str]) -> Tuple[str, CameraConfig]:
    """Returns the camera that --camera names, or else the only one, with its name."""
    cameras = config.cameras or {"camera": CameraConfig()}
    if name is None:
        if len(cameras) > 1:
            raise UserError(f"there are several cameras; name one with --camera: {', '.join(cameras)}")
        (name,) = cameras
    if name not in cameras:
        remedy = suggest(name, cameras) if config.cameras else "name the configuration with -c"
        raise UserError(f"--camera: there is no camera {quoted(name)}; {remedy}")
    return name, cameras[name]


def _with_one_camera(config: Config, name: str, camera: CameraConfig) -> Config:
    """Returns the configuration with only this camera, which is then tracked, and the alerts that watch it."""
    if not config.cameras:  # the camera is made up, so no alert has been checked against it
        problems = list(alert_problems(config.replace(cameras={name: camera})))
        if problems:
            raise ConfigError(problems)
    alerts = {key: alert for key, alert in config.alerts.items() if alert.watches(name, camera)}
    return config.replace(cameras={name: camera.replace(tracking=True)}, alerts=alerts)


def _check_counting(camera_name: str, camera: CameraConfig, options: CountOptions, is_dated: bool) -> None:
    if options.routes and not camera.routes:
        raise UserError(f"--routes: cameras.{camera_name} has no routes; add one, or name the configuration with -c")
    if not camera.lines:
        raise UserError(f"--counts: cameras.{camera_name} has no lines; add one, or name the configuration with -c")
    if not is_dated:
        log.warning("the counts have no true date, and start in 1970; give --start or --start-from-name")


def _warn_of_timing(camera: CameraConfig, files: Sequence[ReplayFile]) -> None:
    untimed = [file for file in files if not file.has_timestamps]
    if untimed:
        log.warning(_NO_TIMESTAMPS, name_some([file.path for file in untimed]), untimed[0].fps)
    video_fps = min(file.fps for file in files)
    detection_fps = min(video_fps, camera.max_fps or video_fps)
    if camera.lines and detection_fps < MIN_COUNTING_FPS:
        log.warning(
            "lines miss crossings at under %g frames a second; raise max_fps, or record at more", MIN_COUNTING_FPS
        )


def _open_annotated(path: Path, files: Sequence[ReplayFile]) -> AnnotatedVideo:
    """Opens the video at the highest of the files' rates, so that none of them plays too slowly."""
    if path.exists() and any(path.samefile(file.path) for file in files if file.path.exists()):
        raise UserError(f"--annotate {path} would overwrite the recording; choose another name or folder")
    readable = readable_files(files)
    return AnnotatedVideo(path, readable[0].path, max(file.fps for file in readable))
