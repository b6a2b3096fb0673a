"""Says where the model looks in each of one camera's frames, through edits and changes of size."""

from typing import Callable, Optional, Tuple

from edge.core.detections import Detections
from edge.core.frame import Frame, FrameResult, Looks
from edge.core.region import Region
from edge.scene.geometry import FrameSize
from edge.scene.looks.far_objects import FarObjects
from edge.scene.looks.planner import CloseUpPlanner
from edge.scene.looks.scales import LookScales
from edge.scene.scene import Scene
from edge.util.polygons import WHOLE_FRAME


class CameraLooks:
    """Applies the camera's region, and keeps a planner of close-ups if its frames can gain from any."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._far_objects = FarObjects()
        self._planner: Optional[CloseUpPlanner] = None
        self._whole_only = Looks()
        self._input_size: Optional[FrameSize] = None  # None when the planner must be made anew
        self._pixels_shape: Tuple[int, ...] = ()

    def note_change(self, same_objects: bool) -> None:
        """Notes new rules or a new backend. With `same_objects`, what was reported would still be."""
        self._input_size = None
        if not same_objects:
            self._far_objects.forget_close_ups()

    def note_gap(self) -> None:
        """Notes that the camera has not been watched, so that far objects may have gone or come back unseen."""
        self._far_objects.forget_close_ups()

    def plan(self, frame: Frame, input_size: FrameSize, allowed: Callable[[Frame], int]) -> Looks:
        """Returns the looks for a frame. `allowed` gives the most close-ups that there is time for."""
        if input_size != self._input_size or frame.picture.pixels.shape != self._pixels_shape:
            self._adapt_to(frame, input_size)
        if self._planner is None:
            return self._whole_only
        return Looks(self._whole_only.whole, self._planner.plan(frame, self._scene.tracks, allowed))

    def merge(self, result: FrameResult) -> FrameResult:
        """Returns the result with the boxes of all its looks, one for each object."""
        planner = self._planner_for(result.frame)
        return planner.merge(result, self._scene.tracks) if planner else result

    def learn(self, tracked: FrameResult, whole: Detections) -> None:
        """Takes in the merged result once the scene has tracked it. `whole` is what the look at the whole gave."""
        planner = self._planner_for(tracked.frame)
        if planner:
            planner.learn(tracked, whole, self._scene.tracks)

    def _planner_for(self, frame: Frame) -> Optional[CloseUpPlanner]:
        # The camera's picture may have changed its size while this frame was in flight.
        return self._planner if frame.picture.pixels.shape == self._pixels_shape else None

    def _adapt_to(self, frame: Frame, input_size: FrameSize) -> None:
        rules = self._scene.rules
        picture = frame.picture
        view = Region.of(rules.region or WHOLE_FRAME, picture.width, picture.height)
        scales = LookScales(view, input_size)
        takes_close_ups = rules.tracking and rules.close_ups > 0 and scales.has_close_ups
        if not takes_close_ups or picture.pixels.shape != self._pixels_shape:
            self._far_objects = FarObjects()
        self._planner = CloseUpPlanner(frame, rules, scales, self._far_objects) if takes_close_ups else None
        self._whole_only = Looks(view if rules.region else None)
        self._input_size = input_size
        self._pixels_shape = picture.pixels.shape
