"""Works out which objects are in a zone or in view, and begins and ends their stays there."""

from typing import Dict, List, NamedTuple, Optional, Sequence

from edge.core.events import OBJECT_APPEARED, ZONE_ENTERED, Event
from edge.scene.alerts.baseline import Baseline
from edge.scene.alerts.followed_object import FollowedObject, Presence
from edge.scene.alerts.followed_objects import FollowedObjects
from edge.scene.alerts.stays import ObjectStay
from edge.scene.scene import Scene
from edge.scene.track import Track


class Occupant(NamedTuple):
    """An object that is in a place in this frame, or that has just been found to have passed through it."""

    followed: FollowedObject
    track: Track
    stay: ObjectStay
    entry: Optional[Event]  # its `zone_entered` or `object_appeared`, if this frame has that


def update_stays(
    zone: Optional[str], scene: Scene, objects: FollowedObjects, baseline: Baseline, events: Sequence[Event], now: float
) -> List[Occupant]:
    """Brings the stays in a zone, or for None in the whole view, up to this frame. Returns the occupants."""
    entries = _entries(zone, events)
    tracks_inside = set(scene.tracks if zone is None else scene.occupants(zone))
    occupants = []
    for followed in objects.all:
        track = followed.track
        stay = followed.stays.get(zone)
        if track and (track in tracks_inside or track.number in entries):
            entry = entries.get(track.number)
            if stay is None:
                stay = ObjectStay(now, baseline.was_there(track, entry.fields["reason"] if entry else None))
                followed.stays[zone] = stay
            stay.note_inside(round(track.detection.score, 4))
            occupants.append(Occupant(followed, track, stay, entry))
        elif stay:
            if followed.presence is Presence.IN_SIGHT:
                stay.note_outside(now)
            if stay.has_ended(now):
                del followed.stays[zone]
    return occupants


def _entries(zone: Optional[str], events: Sequence[Event]) -> Dict[int, Event]:
    """Returns the events with which tracks come into the place, by their numbers."""
    entry_type = OBJECT_APPEARED if zone is None else ZONE_ENTERED
    entries = [event for event in events if event.type == entry_type and event.fields.get("zone") == zone]
    return {event.fields["track"]: event for event in entries}
