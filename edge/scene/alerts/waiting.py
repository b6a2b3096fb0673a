"""Keeps an arrival or a passage until its object's attributes are known."""

from typing import Dict, Iterator, NamedTuple, Tuple

from edge.core.attributes import attribute_fields
from edge.scene.alert_rules import AlertCondition, AttributeMatch
from edge.scene.alerts.firing import Firing, FrameCopy
from edge.scene.alerts.followed_object import FollowedObject
from edge.scene.alerts.followed_objects import FollowedObjects
from edge.scene.attributes.camera_attributes import CameraAttributes

_MOST_PICTURES = 4  # of one camera. While a classifier is not loaded, every object waits for as long as it stays


class _Wait(NamedTuple):
    alert: str
    followed: FollowedObject


class WaitingAlerts:
    """Holds one camera's firings, at most one for each alert and object. Each lasts as long as its object."""

    def __init__(self, attributes: CameraAttributes) -> None:
        self._attributes = attributes
        self._firings: Dict[_Wait, Firing] = {}  # the oldest first

    def has(self, alert: str, followed: FollowedObject) -> bool:
        return _Wait(alert, followed) in self._firings

    def objects_of(self, alert: str) -> Iterator[FollowedObject]:
        return (wait.followed for wait in self._firings if wait.alert == alert)

    def add(self, alert: str, followed: FollowedObject, firing: Firing, frame_copy: FrameCopy) -> None:
        """Keeps a firing with its picture, since the object may be out of sight when it fires."""
        picture = firing.picture(frame_copy)
        self._firings[_Wait(alert, followed)] = Firing(firing.fields, is_in_frame=False, last_picture=picture)
        pictured = [wait for wait, kept in self._firings.items() if kept.last_picture]
        for wait in pictured[:-_MOST_PICTURES]:
            self._firings[wait] = self._firings[wait]._replace(last_picture=None)

    def release(self, alert: str, condition: AlertCondition) -> Iterator[Tuple[FollowedObject, Firing]]:
        """Ends the alert's waits whose attributes are now known, and yields those that have the wanted ones."""
        for followed in list(self.objects_of(alert)):
            attributes = self._attributes.of(followed.track.number) if followed.track else {}
            match = condition.match(attributes)
            if match is AttributeMatch.UNKNOWN:
                continue
            firing = self._firings.pop(_Wait(alert, followed))
            if match is AttributeMatch.WANTED:
                yield followed, firing._replace(fields={**firing.fields, **attribute_fields(attributes)})

    def discard(self, alert: str, followed: FollowedObject) -> None:
        self._firings.pop(_Wait(alert, followed), None)

    def forget_alert(self, alert: str) -> None:
        self._firings = {wait: firing for wait, firing in self._firings.items() if wait.alert != alert}

    def keep_only(self, objects: FollowedObjects) -> None:
        if self._firings:
            followed = set(objects.all)
            self._firings = {wait: firing for wait, firing in self._firings.items() if wait.followed in followed}
