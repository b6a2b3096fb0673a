"""Keeps one camera's objects, and gives a new track to the object that has just lost its own."""

from typing import AbstractSet, Dict, Iterable, List, Optional, Sequence, Set

from edge.core.region import Region
from edge.scene.alerts.followed_object import Candidate, FollowedObject, Presence
from edge.scene.box_index import BoxIndex
from edge.scene.label_kinds import LabelKinds
from edge.scene.riders import Riders
from edge.scene.track import Track

_MOST_LOST = 200  # objects that are waited for


class FollowedObjects:
    """Joins tracks that the tracker keeps apart: to it, a wrong match would invent a crossing."""

    def __init__(self) -> None:
        self.all: List[FollowedObject] = []  # the oldest first
        self._by_number: Dict[int, FollowedObject] = {}  # of their latest tracks
        self._disowned: Set[Track] = set()  # missed tracks that no longer stand for an object
        self._tracks: Set[Track] = set()  # of the last frame
        self._riders = Riders()

    def with_number(self, track_number: int) -> Optional[FollowedObject]:
        """Returns the object of a track, also in the frame in which that track has ended."""
        return self._by_number.get(track_number)

    def partner_of(self, followed: FollowedObject, labels: AbstractSet[str]) -> Optional[FollowedObject]:
        """Returns what it rides or who rides it, if both have one of the labels."""
        partner = self._riders.partner_of(followed.track, labels) if followed.track else None
        return self.with_number(partner.number) if partner else None

    def vehicle_of(self, followed: FollowedObject, labels: AbstractSet[str]) -> Optional[FollowedObject]:
        """Returns what it rides, if both have one of the labels."""
        vehicle = self._riders.vehicle_of(followed.track, labels) if followed.track else None
        return self.with_number(vehicle.number) if vehicle else None

    def restore(self, followed: FollowedObject) -> None:
        self.all.append(followed)

    def forget(self, objects: Iterable[FollowedObject]) -> None:
        for followed in list(objects):
            self.all.remove(followed)
            self._disown_track(followed)

    def update(
        self, tracks: Sequence[Track], kinds: LabelKinds, region: Region, watched_seconds: float, started_until: float
    ) -> None:
        """Takes in a frame's tracks. Those that began up to `started_until` were there when this run began."""
        lost = [followed for followed in self.all if followed.presence is Presence.LOST]
        self.forget(lost[:-_MOST_LOST])
        self.forget(followed for followed in self.all if followed.is_given_up(kinds))
        found_again = {track for track in self._disowned if not track.misses}
        self._note_tracks(tracks, kinds)

        for followed in self.all:
            track = followed.track
            if track and track in self._tracks and not track.misses:
                followed.follow(track)
            else:
                followed.note_missed(track in self._tracks, region, watched_seconds)

        candidates = []
        for track in tracks:
            if track.confirmed and track.number not in self._by_number and track not in self._disowned:
                found_at = track.visible_at if track in found_again else track.started_at
                candidates.append(Candidate(track, found_at, is_at_start=found_at <= started_until))
        if candidates:
            self._continue_missing_objects(candidates, kinds, region)
            self._add_new_objects(candidates)

    def _note_tracks(self, tracks: Sequence[Track], kinds: LabelKinds) -> None:
        current = set(tracks)
        for ended in self._tracks - current:
            self._riders.forget(ended)
        self._tracks = current
        self._disowned = {track for track in self._disowned if track.misses and track in current}
        visible = [track for track in tracks if not track.misses]
        if visible:
            self._riders.update(visible, kinds, visible[0].visible_at)

    def _continue_missing_objects(self, candidates: Sequence[Candidate], kinds: LabelKinds, region: Region) -> None:
        """Gives each candidate to a hidden or lost object that it may show, the nearest pair first."""
        missing = [followed for followed in self.all if followed.presence in (Presence.HIDDEN, Presence.LOST)]
        boxes = BoxIndex([candidate.track.box for candidate in candidates])
        pairs = []
        for followed in missing:
            for index in boxes.touching(followed.search_area()):
                if followed.may_continue_as(candidates[index], kinds, region):
                    pairs.append((followed, candidates[index].track))
        pairs.sort(key=lambda pair: pair[0].distance_to(pair[1]))
        for followed, track in pairs:
            if followed.presence is not Presence.IN_SIGHT and track.number not in self._by_number:
                self._give_track(followed, track)

    def _add_new_objects(self, candidates: Sequence[Candidate]) -> None:
        for track, found_at, _ in candidates:
            if track.number not in self._by_number:
                followed = FollowedObject(track.label, track.box, found_at)
                self.all.append(followed)
                self._give_track(followed, track)

    def _give_track(self, followed: FollowedObject, track: Track) -> None:
        self._disown_track(followed)
        self._by_number[track.number] = followed
        followed.follow(track)

    def _disown_track(self, followed: FollowedObject) -> None:
        """Parts an object from its track. If that track is found again, it is a candidate like a new one."""
        if followed.track:
            del self._by_number[followed.track.number]
            self._disowned.add(followed.track)
