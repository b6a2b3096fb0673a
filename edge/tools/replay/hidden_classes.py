"""Finds out whether a line counted nothing because `detection.classes` or the camera's `classes` hid its objects.

A model may take cars that it sees from above for phones. Those lists drop such boxes before anything is tracked, so
only a second look at a part of the video, without the lists, can show them.
"""

import collections
import itertools
import logging
from contextlib import closing
from typing import Counter, DefaultDict, Sequence, Tuple

from edge.config.options import Config
from edge.core.events import LINE_CROSSED, Event
from edge.core.frame import FrameResult
from edge.inference.backend import Backend
from edge.inference.scheduling.crop_runner import CropRunner
from edge.outputs.sink import RecordSink
from edge.scene.rules import SceneRules, make_plan
from edge.tools.replay.files import ReplayFile
from edge.tools.replay.player import RecordingPlayer
from edge.tools.replay.timeline import ReplayTimeline
from edge.util.progress import progress_bar

log = logging.getLogger(__name__)

_TRIAL_FRAMES = 1000  # a minute or two of work on a Nano


class _CrossingTally(RecordSink):
    def __init__(self) -> None:
        self.by_line: DefaultDict[str, Counter[str]] = collections.defaultdict(collections.Counter)  # and by label

    def write_frame(self, result: FrameResult) -> None:
        """Writes nothing."""

    def publish(self, events: Sequence[Event]) -> None:
        for event in events:
            if event.type == LINE_CROSSED:
                self.by_line[event.fields["line"]][event.fields["label"]] += 1


def hint_at_hidden_classes(
    config: Config,
    backend: Backend,
    model_labels: Tuple[str, ...],
    rules: SceneRules,
    files: Sequence[ReplayFile],
    idle_lines: Sequence[str],
) -> None:
    """Logs what may have crossed these lines unseen. `config` has one camera, and `rules` are that camera's."""
    if not idle_lines or set(rules.labels) <= set(rules.limits):
        return
    ((camera_name, camera),) = config.cameras.items()
    lists = {"detection.classes": config.detection.classes, f"cameras.{camera_name}.classes": camera.classes}
    keys = [key for key, classes in lists.items() if classes is not None]
    sample = max(files, key=lambda file: file.bytes)  # motion takes room, so this one has most likely some traffic
    tally, frames = _cross_with_all_classes(config, backend, model_labels, sample)
    has_seen_all = len(files) == 1 and frames < _TRIAL_FRAMES

    unexplained = []
    for line in idle_lines:
        crossed = tally.by_line[line].most_common()
        hidden = ", ".join(f"{count} {label}" for label, count in crossed if label not in rules.limits)
        if hidden:
            log.warning(
                "%s counted nothing, but in %d frames of %s it was crossed by %s, hidden by %s; if the model "
                "mistakes your objects for that, join the labels with detection.merge, or use a model that knows "
                "this view",
                line,
                frames,
                sample.path,
                hidden,
                " and ".join(keys),
            )
        else:
            unexplained.append(line)
    if unexplained and not has_seen_all:
        log.warning(
            "%s counted nothing, and the model may take the objects for a class that is hidden; to see, replay a busy "
            "part with %s",
            ", ".join(unexplained),
            " ".join(f"--set {key}=null" for key in keys),
        )


def _cross_with_all_classes(
    config: Config, backend: Backend, model_labels: Tuple[str, ...], file: ReplayFile
) -> Tuple[_CrossingTally, int]:
    """Plays the start of a file with no list of classes. Returns the crossings, and the number of frames played."""
    ((camera_name, camera),) = config.cameras.items()
    lines = {name: line.replace(classes=None) for name, line in camera.lines.items()}
    camera = camera.replace(classes=None, lines=lines)
    detection = config.detection.replace(classes=None)
    config = config.replace(detection=detection, cameras={camera_name: camera}, alerts={}, classifiers={})
    tally = _CrossingTally()
    player = RecordingPlayer(
        backend, make_plan(config, model_labels, located=True), camera.max_fps, tally, CropRunner()
    )
    # The replay itself has named the file if it is broken.
    timeline = ReplayTimeline([file._replace(named_start=None)], camera_name, camera, None, lambda file, error: None)
    with closing(timeline.frames()) as frames, progress_bar("trying all classes", _TRIAL_FRAMES) as show_progress:
        for frame in itertools.islice(frames, _TRIAL_FRAMES):
            player.play(frame)
            show_progress(player.frames, "")
    return tally, player.frames
