"""Counts and times of a run, in constant memory, and the rates and the summary that are made of them."""

import threading
import time
from collections import defaultdict, deque
from typing import Counter, DefaultDict, Deque, Dict, Hashable, Iterator, List, Mapping, Sequence, Tuple

import numpy as np

from edge.capture.feed import CameraFeed
from edge.core.detections import Detections
from edge.core.events import LINE_CROSSED, ZONE_ENTERED, Event
from edge.core.frame import FrameResult
from edge.core.status import Percentiles

# The steps of a frame that are timed, and what each time covers.
STAGES = {
    "prepare": "upload and launch; on the CPU, letterbox",
    "inference": "from the engine's start to the result",
    "output": "tracking, records and pictures",
    "wait": "from capture to the engine's start",
    "age": "from capture to the result",
}
BUCKET_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1.0, 2.5)  # seconds
_PERCENTILE_FRAMES = 1000  # the latest so many
_MOST_UNTALLIED = 2000  # results. Beyond that nobody is reading, and the detection thread tallies them itself
_RATE_WINDOW = 5.0  # seconds
# A classifier has thousands of labels, and each would be a series in Prometheus. So further ones share a count.
_MAX_LABELS_PER_CAMERA = 100
_OTHER_LABELS = "other"


class Histogram:
    def __init__(self) -> None:
        self.counts = [0] * (len(BUCKET_BOUNDS) + 1)  # not cumulative. The last is of times above every bound
        self.sum = 0.0

    def add(self, seconds: np.ndarray) -> None:
        for bucket in np.searchsorted(BUCKET_BOUNDS, seconds).tolist():
            self.counts[bucket] += 1
        self.sum += float(np.maximum(seconds, 0).sum())


class Rates:
    """Turns counters into rates over the last few seconds. It has no clock of its own."""

    def __init__(self) -> None:
        self._samples: Deque[Tuple[float, Mapping[Hashable, int]]] = deque()

    def update(self, now: float, counters: Mapping[Hashable, int]) -> Dict[Hashable, float]:
        """Returns by how much each counter has grown per second."""
        self._samples.append((now, counters))
        while len(self._samples) > 2 and now - self._samples[1][0] >= _RATE_WINDOW:
            self._samples.popleft()
        return {key: self._rate(key, count, now) for key, count in counters.items()}

    def _rate(self, key: Hashable, count: int, now: float) -> float:
        """Measures from the oldest sample above 0, so that the time before a camera's first frame does not count."""
        for sampled_at, counters in self._samples:
            earlier_count = counters.get(key, 0)
            if earlier_count > 0 and sampled_at < now:
                return round(max(0, count - earlier_count) / (now - sampled_at), 2)
        return 0.0


# Of one result: its detections, their labels, the seconds of the steps up to them, and those of the later stages.
_Untallied = Tuple[Detections, Sequence[str], Mapping[str, float], float]


class RunStatistics:
    """Only the detection thread counts. Other threads may read, but must copy a mapping before they loop over it.

    Boxes and times cost far less to count for many frames at once, so `boxes` and `histograms` are as of `tally`.
    """

    def __init__(self) -> None:
        self.detected: Counter[str] = Counter()  # frames, by camera
        self.close_ups: Counter[str] = Counter()  # by camera
        self.crops: Counter[str] = Counter()  # that classifiers have answered, by camera
        self.crossings: Counter[Tuple[str, str, str]] = Counter()  # by camera, line and direction
        self.entries: Counter[Tuple[str, str]] = Counter()  # by camera and zone
        self.boxes: DefaultDict[str, Counter[str]] = defaultdict(Counter)  # by camera and label
        self.histograms: DefaultDict[Tuple[str, str], Histogram] = defaultdict(Histogram)  # by camera and stage
        self.last_result_at = 0.0

        self._first_frame_at = 0.0
        self._untallied: Deque[Tuple[str, _Untallied]] = deque()
        self._tally_lock = threading.Lock()
        self._boxes_by_label: Counter[str] = Counter()
        self._truncated_frames = 0
        self._invalid_frames = 0
        self._recent_times = {stage: np.zeros(0) for stage in STAGES}

    def count(self, result: FrameResult, stages_seconds: float) -> None:
        """Counts a finished frame. `stages_seconds` is the time that the stages after inference took."""
        camera = result.frame.camera
        self.last_result_at = time.monotonic()
        if not self.detected:
            self._first_frame_at = result.frame.arrived_at
        self.detected[camera] += 1
        if result.close_ups:
            self.close_ups[camera] += len(result.close_ups)
        if result.classified:
            self.crops[camera] += len(result.classified)
        if result.events:
            self._count_events(result.events)
        self._untallied.append((camera, (result.detections, result.labels, result.seconds, stages_seconds)))
        if len(self._untallied) > _MOST_UNTALLIED:
            self.tally()

    def _count_events(self, events: Sequence[Event]) -> None:
        for event in events:
            fields = event.fields
            if event.type == LINE_CROSSED:
                self.crossings[fields["camera"], fields["line"], fields["direction"]] += 1
            elif event.type == ZONE_ENTERED:
                self.entries[fields["camera"], fields["zone"]] += 1

    def tally(self) -> None:
        """Brings the boxes and the times up to date. Any thread may call it."""
        with self._tally_lock:
            by_camera: DefaultDict[str, List[_Untallied]] = defaultdict(list)
            for _ in range(len(self._untallied)):
                camera, untallied = self._untallied.popleft()
                by_camera[camera].append(untallied)
            for camera, results in by_camera.items():
                self._tally_boxes(camera, results)
                self._tally_times(camera, results)

    def _tally_boxes(self, camera: str, results: Sequence[_Untallied]) -> None:
        found: List[str] = []
        for detections, labels, _, _ in results:
            found += map(labels.__getitem__, detections.class_ids.tolist())
            if detections.truncated:
                self._truncated_frames += 1
            if detections.invalid:
                self._invalid_frames += 1
        boxes = self.boxes[camera]
        for label, count in Counter(found).items():
            self._boxes_by_label[label] += count
            has_room = label in boxes or len(boxes) < _MAX_LABELS_PER_CAMERA
            boxes[label if has_room else _OTHER_LABELS] += count

    def _tally_times(self, camera: str, results: Sequence[_Untallied]) -> None:
        for stage in STAGES:
            if stage == "output":
                times = np.array([stages_seconds for _, _, _, stages_seconds in results])
            else:
                times = np.array([seconds[stage] for _, _, seconds, _ in results if stage in seconds])
            self.histograms[camera, stage].add(times)
            self._recent_times[stage] = np.concatenate([self._recent_times[stage], times])[-_PERCENTILE_FRAMES:]

    @property
    def timed_frames(self) -> int:
        """How many frames the percentiles cover."""
        return len(self._recent_times["age"])

    def forget_times(self) -> None:
        """Starts the percentiles afresh, as for a new model. The histograms go on."""
        self.tally()
        with self._tally_lock:
            self._recent_times = {stage: np.zeros(0) for stage in STAGES}

    def percentiles(self, stage: str) -> Percentiles:
        if self._untallied:
            self.tally()
        times = self._recent_times[stage]
        if not len(times):
            return {}
        ranks = [len(times) // 2, len(times) * 99 // 100]
        p50, p99 = np.partition(times, ranks)[ranks].tolist()
        return Percentiles(p50=1000 * p50, p99=1000 * p99)

    def summary(self, feeds: Mapping[str, CameraFeed]) -> Iterator[str]:
        """Yields the lines that the daemon logs when it ends."""
        self.tally()
        seconds = self.last_result_at - self._first_frame_at
        frames = sum(self.detected.values())
        for name, feed in feeds.items():
            yield self._camera_summary(name, feed, seconds if frames else 0.0)
        if not frames:
            return

        boxes = ", ".join(f"{label} {count}" for label, count in self._boxes_by_label.most_common(8))
        yield f"{frames} frames in {seconds:.1f} s; boxes: {boxes or 'none'}"
        for stage, meaning in STAGES.items():
            times = self.percentiles(stage)
            if times:
                yield f"{stage:<9} p50 {times['p50']:8.2f} ms  p99 {times['p99']:8.2f} ms  ({meaning})"
        if self._truncated_frames:
            yield f"{self._truncated_frames} frames had more candidates than detection.top_k"
        if self._invalid_frames:
            yield f"{self._invalid_frames} frames had impossible numbers in the model's output"

    def _camera_summary(self, name: str, feed: CameraFeed, seconds: float) -> str:
        counts = feed.receiver.counts
        detected = self.detected[name]
        dropped = counts.captured - detected - counts.skipped
        parts = [f"{counts.captured} frames captured", f"{detected} detected", f"{dropped} dropped"]
        if counts.skipped:
            parts.append(f"{counts.skipped} skipped as still")
        if self.close_ups[name]:
            parts.append(f"{self.close_ups[name]} close-ups")
        if self.crops[name]:
            parts.append(f"{self.crops[name]} crops classified")
        if seconds:
            parts.append(f"{detected / seconds:.1f} fps")
        if feed.reopened:
            parts.append(f"reopened {feed.reopened} times")
        return f"camera {name}: {', '.join(parts)}"
