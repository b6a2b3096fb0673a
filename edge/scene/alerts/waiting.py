"""Keeps an arrival or a passage until its object's attributes are known."""

from typing import Counter, Dict, Iterator, NamedTuple, Optional, Tuple

from edge.core.attributes import Attributes, attribute_fields
from edge.scene.alert_rules import AlertCondition, AttributeMatch
from edge.scene.alerts.firing import Firing
from edge.scene.alerts.followed_object import FollowedObject
from edge.scene.alerts.followed_objects import FollowedObjects
from edge.scene.attributes.camera_attributes import CameraAttributes

_MOST_FRAMES = 4  # of one camera. While a classifier is not loaded, every object waits for as long as it stays


class _WaitKey(NamedTuple):
    alert: str
    followed: FollowedObject


class _Wait:
    def __init__(self, condition: AlertCondition, firing: Firing) -> None:
        self.condition = condition
        self.firing = firing
        self.partner: Optional[FollowedObject] = None  # the object's rider or vehicle, when it last had one


class WaitingAlerts:
    """Holds one camera's firings, at most one for each alert and object. Each lasts as long as its object.

    It adds one to `undecided`, by classifier, for each firing whose object goes without an attribute of that one.
    """

    def __init__(self, attributes: CameraAttributes, undecided: Counter[str]) -> None:
        self._attributes = attributes
        self._undecided = undecided
        self._waits: Dict[_WaitKey, _Wait] = {}  # the oldest first
        self._newest_picture_at: Optional[float] = None

    def __len__(self) -> int:
        return len(self._waits)

    def has(self, alert: str, followed: FollowedObject) -> bool:
        return _WaitKey(alert, followed) in self._waits

    def objects_of(self, alert: str) -> Iterator[FollowedObject]:
        return (key.followed for key in self._waits if key.alert == alert)

    def partner_of(self, alert: str, followed: FollowedObject) -> Optional[FollowedObject]:
        """Returns the rider or vehicle that a waiting object last had, also if their tracks have ended since."""
        wait = self._waits.get(_WaitKey(alert, followed))
        return wait.partner if wait else None

    def add(self, alert: str, followed: FollowedObject, condition: AlertCondition, firing: Firing) -> None:
        """Keeps a firing that `Firing.postponed` has made."""
        self._waits[_WaitKey(alert, followed)] = _Wait(condition, firing)
        if firing.last_picture and firing.waited_since != self._newest_picture_at:
            self._newest_picture_at = firing.waited_since
            self._drop_old_pictures()

    def _drop_old_pictures(self) -> None:
        pictured = [wait for wait in self._waits.values() if wait.firing.last_picture]
        kept_times = sorted({wait.firing.waited_since or 0.0 for wait in pictured})[-_MOST_FRAMES:]
        for wait in pictured:  # those of one frame share its copy
            if wait.firing.waited_since not in kept_times:
                wait.firing = wait.firing._replace(last_picture=None)

    def release(self, alert: str) -> Iterator[Tuple[FollowedObject, Firing]]:
        """Ends the alert's waits whose attributes are now known, and yields those that have the wanted ones.

        A wait ends only once the caller has dealt with it. The caller may discard others meanwhile.
        """
        for followed in list(self.objects_of(alert)):
            wait = self._waits.get(_WaitKey(alert, followed))
            if wait is None:
                continue
            attributes = self._attributes_of(followed)
            match = wait.condition.match(attributes)
            if match is AttributeMatch.WANTED:
                yield followed, wait.firing._replace(fields={**wait.firing.fields, **attribute_fields(attributes)})
            if match is not AttributeMatch.UNKNOWN:
                self.discard(alert, followed)

    def discard(self, alert: str, followed: FollowedObject) -> None:
        self._waits.pop(_WaitKey(alert, followed), None)

    def forget_alert(self, alert: str) -> None:
        self._waits = {key: wait for key, wait in self._waits.items() if key.alert != alert}

    def follow(self, objects: FollowedObjects) -> None:
        """Takes in a frame's objects. It notes who rides what, and gives up the waits of those that have gone."""
        if not self._waits:
            return
        present = set(objects.all)
        for key, wait in list(self._waits.items()):
            if key.followed in present:
                wait.partner = objects.partner_of(key.followed, wait.condition.labels) or wait.partner
            else:
                self._undecided.update(wait.condition.attributes.keys() - self._attributes_of(key.followed).keys())
                del self._waits[key]

    def _attributes_of(self, followed: FollowedObject) -> Attributes:
        return self._attributes.of(followed.track.number) if followed.track else {}
