"""One camera's scene: frames and their detections go in, and track numbers and events come out."""

import enum
import math
from typing import AbstractSet, Iterable, Iterator, List, Mapping, NamedTuple, Optional, Sequence

from edge.core.events import (
    ALERT,
    LINE_CROSSED,
    OBJECT_APPEARED,
    OBJECT_EVENT_TYPES,
    OBJECT_LEFT,
    ROUTE_COMPLETED,
    ZONE_ENTERED,
    Event,
    Occupancy,
)
from edge.core.frame import Frame, FrameResult
from edge.scene.attributes.camera_attributes import CameraAttributes
from edge.scene.detection_filter import DetectionFilter
from edge.scene.event_builder import EventBuilder, Reason, TrackEvent, box_and_score
from edge.scene.event_pictures import EventPictures, PictureNeed
from edge.scene.geometry import FieldOfView, FrameSize, clipped
from edge.scene.motion import MotionGate, SkippedFrames
from edge.scene.rules import SceneRules
from edge.scene.track import Track
from edge.scene.tracker import Tracker
from edge.scene.trajectory import touches_edge

_LONGEST_STEP = 2.5  # seconds between frames, beyond which a moving object cannot be followed
SETTLING_SECONDS = 0.5


class _Phase(enum.Enum):
    """Whether a scene knows its occupancy, and whether its next frame will follow from the last.

    A frame leads from WAITING to ACQUIRING, and from INTERRUPTED to TRACKING. An outage leads back to WAITING.
    """

    WAITING = enum.auto()  # for the first frame, or the first after an outage
    ACQUIRING = enum.auto()  # some of the objects that were already there are still tentative
    TRACKING = enum.auto()
    INTERRUPTED = enum.auto()  # the video has jumped without an outage, so the last occupancy still holds

    @property
    def knows_occupancy(self) -> bool:
        return self in (_Phase.TRACKING, _Phase.INTERRUPTED)


class _SettlingPeriod(NamedTuple):
    """The moment after a gap or an edit. A track that starts in it was probably there before, and has not arrived."""

    reason: Reason  # for the first events of such a track
    until: float


class Scene:
    """Follows the objects in front of one camera. `track_numbers` supplies a number for each new track."""

    def __init__(self, camera: str, rules: SceneRules, track_numbers: Iterator[int]) -> None:
        self.rules = rules
        self.blind = False  # whether the last detected frame was featureless, as under a cover
        self.gaps = 0  # how often a frame has not followed from the one before
        self.model_changes = 0
        self.attributes = CameraAttributes(rules.classifiers)

        self._camera = camera
        self._detection_filter = DetectionFilter(rules)
        self._motion_gate = MotionGate(rules.ignore, rules.region)
        self._skipped_frames = SkippedFrames()
        self._tracker = Tracker(track_numbers)
        self._event_builder = EventBuilder()
        self._event_pictures = EventPictures()

        self._phase = _Phase.WAITING
        self._settling = _SettlingPeriod(Reason.UNWATCHED, until=math.inf)
        self._applied_rules: Optional[SceneRules] = None  # lags behind `rules` until the next frame
        self._view = FieldOfView.of((1, 1), None)  # of the last frame
        self._ending_tracks: List[Track] = []
        self._tracked_until = -math.inf  # the time up to which the tracks are current
        self._detection_wanted_at = math.inf

    @property
    def occupancy(self) -> Optional[Occupancy]:
        """Returns the occupancy, or None while it is unknown. A scene must not pass for empty just after a start."""
        if self.rules.tracking and self._phase.knows_occupancy:
            return self._event_builder.occupancy()
        return None

    @property
    def tracks(self) -> Sequence[Track]:
        """Returns the tracks as of the last frame, tentative and missed ones included. They are only to be read."""
        return self._tracker.tracks

    @property
    def view(self) -> FieldOfView:
        """Returns the size and the region of the last frame that was tracked."""
        return self._view

    def occupants(self, zone: str) -> Sequence[Track]:
        return self._event_builder.occupants(zone)

    @property
    def uncounted_crossings(self) -> Mapping[str, Mapping[str, int]]:
        """Returns, by line and label, how many objects have crossed a line without being of its classes."""
        return self._event_builder.uncounted_crossings

    def change(self, rules: SceneRules) -> None:
        """Switches to other rules. The events that the edit causes come with the next frame."""
        if rules != self.rules:
            self.rules = rules
            self.attributes.change(rules.classifiers)
            self._detection_filter = DetectionFilter(rules)
            self._motion_gate = MotionGate(rules.ignore, rules.region)
            self._detection_wanted_at = math.inf

    def ask_for_detection(self, stream_time: float) -> None:
        """Has the frames from this time on detected even if nothing moves. It replaces the last such request."""
        self._detection_wanted_at = stream_time

    def note_new_model(self) -> None:
        self.model_changes += 1
        self.note_jump()

    def note_jump(self) -> None:
        """Notes that the next frame will not follow from the last, as when a recording loops or the model changes."""
        if self._phase.knows_occupancy:
            self._phase = _Phase.INTERRUPTED
        else:
            self._phase = _Phase.WAITING

    def note_outage(self) -> None:
        """Notes that the camera has not been watched for a while, which makes its occupancy unknown."""
        self._phase = _Phase.WAITING
        self._tracker.note_outage()

    def end_all_tracks(self) -> None:
        """Has every present track end with the next frame, in which the objects get new ones."""
        self._ending_tracks = list(self._tracker.tracks)

    def needs_detection(self, frame: Frame) -> bool:
        """Returns whether this frame must go through the model. If not, it counts as skipped for lack of motion."""
        if not self.rules.motion:
            return True
        now = frame.stream_time
        if self.blind:  # there are no objects to follow, so only a change in the picture calls for detection
            return self._motion_gate.admits(frame.picture, now, force=False)
        tracking_needs_it = (
            not self._phase.knows_occupancy
            or self._tracker.needs_detection()
            or self._event_builder.has_pending_events()
            or now >= self._detection_wanted_at
            or now >= self.attributes.detection_wanted_at
        )
        if self._motion_gate.admits(frame.picture, now, force=tracking_needs_it):
            self._skipped_frames.end_run()
            return True
        self._skipped_frames.add(now)
        return False

    def see(self, result: FrameResult, pictured_types: AbstractSet[str] = frozenset()) -> FrameResult:
        """Returns the result with only the detections that the camera reports, their track numbers, and the events.

        `pictured_types` are those of the events that the outputs want a picture of.
        """
        frame = result.frame
        size = frame.picture.width, frame.picture.height
        reported, detections = self._detection_filter.apply(result.detections, size)

        self.blind = self.rules.featureless_is_blind and len(reported) == 0 and frame.picture.is_featureless()
        if self.blind:
            self.note_outage()
            self._skipped_frames.clear()
            return result._replace(detections=reported, tracks=[], events=[])

        # Without tracking, there is nothing more to do once the last edit and the last gap have been dealt with.
        if not self.rules.tracking and self._applied_rules is self.rules and self._phase is _Phase.TRACKING:
            self._skipped_frames.clear()
            return result if reported is result.detections else result._replace(detections=reported)

        self._event_pictures.open_frame(frame.picture, self._picture_need(pictured_types))
        elapsed = self._advance_to(frame.stream_time, size)
        events = self._end_tracks(self._ending_tracks, frame)
        self._ending_tracks = []
        events += self._apply_new_rules(frame, size)
        tracks = self._tracker.update(frame, detections, self.rules.kinds, elapsed, result.overlooked)
        events += self._report_visible_tracks(frame)
        lost = self._tracker.lost_tracks(frame.stream_time, self._view.region)
        events += self._end_tracks(lost, frame)
        self._event_pictures.close_frame()

        if self._phase is _Phase.ACQUIRING and not self._event_builder.is_acquiring():
            self._phase = _Phase.TRACKING
        numbers = [tracks[detection].number for detection in detections if detection.strong]
        return result._replace(detections=reported, tracks=numbers, events=events)

    def _picture_need(self, pictured_types: AbstractSet[str]) -> PictureNeed:
        if not pictured_types.isdisjoint(OBJECT_EVENT_TYPES):
            return PictureNeed.ALL_EVENTS
        if ALERT in pictured_types and any(rule.condition.may_follow_loss for rule in self.rules.alerts.values()):
            return PictureNeed.LOST_OBJECTS
        return PictureNeed.NONE

    def _advance_to(self, now: float, size: FrameSize) -> float:
        """Accounts for what lay between the last frame and this one. Returns the seconds that objects had to move."""
        for still_until in self._skipped_frames.pop_runs_before(now):
            self._tracker.note_no_motion(still_until)
            self._tracked_until = still_until
        elapsed = now - self._tracked_until
        self._tracked_until = now
        old_size = self._view.size
        if size != old_size:
            self._view = FieldOfView.of(size, (self._applied_rules or self.rules).region)

        after_gap = self._phase in (_Phase.WAITING, _Phase.INTERRUPTED) or size != old_size
        if after_gap or elapsed > _LONGEST_STEP:
            self._event_builder.restart(self._view)
            self._tracker.hold_in_place(scale_x=size[0] / old_size[0], scale_y=size[1] / old_size[1])
        if after_gap:
            self.gaps += 1
            self._event_builder.set_reason(self._tracker.tracks, Reason.UNWATCHED)
            self._settling = _SettlingPeriod(Reason.UNWATCHED, until=now + SETTLING_SECONDS)
            self._phase = _Phase.TRACKING if self._phase.knows_occupancy else _Phase.ACQUIRING
        return elapsed

    def _apply_new_rules(self, frame: Frame, size: FrameSize) -> List[Event]:
        """Brings tracks, zones and lines in line with the rules, if those have changed. Returns the events of that."""
        old = self._applied_rules
        new = self.rules
        if old is new:
            return []
        self._applied_rules = new
        events = []
        if old and not new.tracks_same_objects_as(old):
            self._settling = _SettlingPeriod(Reason.EDITED, until=frame.stream_time + SETTLING_SECONDS)
            if not old.tracking:
                self._phase = _Phase.ACQUIRING
            split = new.labels_split_since(old)
            tracks = self._tracker.tracks
            excluded = [track for track in tracks if track.label in split or not self._rules_allow(track, size)]
            self._event_builder.set_reason(excluded, Reason.EDITED)
            events += self._end_tracks(excluded, frame)
            if new.region != old.region:
                self._change_region(FieldOfView.of(size, new.region))
        events += self._complete(self._event_builder.change_figures(new, self._tracker.tracks), frame)
        return events

    def _change_region(self, view: FieldOfView) -> None:
        """Moves the picture's edge, which changes the boxes of the objects at the old edge and at the new one."""
        cut_tracks = []
        for track in self._tracker.tracks:
            box = track.detection.box
            if touches_edge(box, self._view.region) or touches_edge(box, view.region):
                track.hold_at(clipped(box, view.region))
                cut_tracks.append(track)
        self._view = view
        self._event_builder.change_region(view, cut_tracks)

    def _rules_allow(self, track: Track, size: FrameSize) -> bool:
        if not self.rules.tracking:
            return False
        return self._detection_filter.allows(track.label, track.detection.box, track.best_score, size)

    def _report_visible_tracks(self, frame: Frame) -> List[Event]:
        """Returns the events of the tracks that have a detection in this frame, and keeps the frame for later ones."""
        now = frame.stream_time
        visible = self._tracker.visible_tracks()
        if now <= self._settling.until:
            new_tracks = [track for track in visible if track.started_at == now]
            self._event_builder.set_reason(new_tracks, self._settling.reason)
        if self._event_pictures.need is PictureNeed.ALL_EVENTS:
            self._event_pictures.keep_best([track for track in visible if track.confirmed], now)
        events = self._complete(self._event_builder.update(visible, self.rules.kinds, now), frame)
        if self._event_pictures.need is not PictureNeed.NONE:
            self._event_pictures.keep_last(self._event_builder.may_count_when_lost(visible), now)
        return events

    def _end_tracks(self, tracks: Sequence[Track], frame: Frame) -> List[Event]:
        """Removes tracks from every part of the scene. Returns their last events."""
        events = []
        for track in tracks:
            events += self._complete(self._event_builder.end_track(track), frame)
            self._tracker.remove(track)
            self._event_pictures.forget(track)
        return events

    def _complete(self, track_events: Iterable[TrackEvent], frame: Frame) -> List[Event]:
        """Adds the camera, the frame and a picture to each event."""
        events = []
        for event in track_events:
            if event.type in (OBJECT_APPEARED, OBJECT_LEFT):
                picture = self._event_pictures.best(event.track)
            elif event.type in (LINE_CROSSED, ROUTE_COMPLETED, ZONE_ENTERED):
                picture = self._event_pictures.last(event.track)
            else:
                picture = self._event_pictures.current(event.track)
            fields = {"camera": self._camera, **box_and_score(event.track), **event.fields, "frame": frame.number}
            events.append(Event(event.type, frame.time, fields, picture, frame.stream_time))
        return events
