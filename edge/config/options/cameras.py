"""The options of a camera and of its scene."""

from pathlib import Path
from typing import Dict, Mapping, Optional, Sequence, Tuple, Union

from edge.config.camera_source import HTTP, RECORDING, RTSP, Source
from edge.config.class_names import CLASSES, LIMITED_CLASSES, Classes
from edge.config.ignored_areas import is_line_masked, is_line_outside, is_zone_masked, is_zone_outside
from edge.config.lists import POLYGON, SEGMENT, ListOf, RegionCorners, Shape
from edge.config.locations import CameraSource, CertificateFile
from edge.config.parsing import all_known
from edge.config.scalars import Choice, Flag, Length, Name, Number, Secret, Text, duration, size
from edge.config.sections import REQUIRED, Conflicts, NamedSections, Section, option
from edge.config.tree import MissingFigure
from edge.core.errors import suggest
from edge.core.limits import CLOSE_UPS, NAME_CHARACTERS, SHAPES
from edge.util.polygons import WHOLE_FRAME, Rectangle
from edge.util.quoting import quoted

_ANCHOR = Choice("feet", "center")
_OUTSIDE = "it can never count, as the model sees only `region`, and it is outside that; move it, or widen the region"
_MASKED = "it can never count, as `ignore` removes every box that could reach it; move it, or shrink the mask"


class ZoneConfig(Section):
    points: Shape = option(POLYGON, REQUIRED, "The zone's corners.")
    classes: Classes = option(CLASSES, None, "The classes that count in the zone. Default: all.")
    anchor: str = option(_ANCHOR, "feet", "The point of a box that must be inside the zone.")

    def is_outside(self, region: Rectangle) -> bool:
        return is_zone_outside(region, self.points)

    def is_masked(self, masks: Sequence[Shape], region: Rectangle) -> bool:
        return is_zone_masked(masks, region, self.points, self.anchor)


class LineConfig(Section):
    points: Shape = option(
        SEGMENT, REQUIRED, "The line's two ends. Looking from the first to the second, a move to the right is `in`."
    )
    classes: Classes = option(CLASSES, None, "The classes that the line counts. Default: all.")
    anchor: str = option(_ANCHOR, "feet", "The point of a box that must cross the line.")

    def is_outside(self, region: Rectangle) -> bool:
        return is_line_outside(region, self.points)

    def is_masked(self, masks: Sequence[Shape], region: Rectangle) -> bool:
        return is_line_masked(masks, region, self.points, self.anchor)


class RouteConfig(Section):
    locals()["from"] = option(Name(), REQUIRED, "The line that an object crosses first.")  # `from` is Python's own word
    to: str = option(Name(), REQUIRED, "The line that it crosses later.")
    distance: Optional[float] = option(
        Length("0.1m", "100km"),
        None,
        "The way on the ground from one line to the other, in m, km, ft or mi. It gives speeds.",
    )

    @property
    def from_(self) -> str:
        return getattr(self, "from")

    def conflicts(self) -> Conflicts:
        if all_known(self.to) and self.to == self.from_:
            yield "to", f"{self.to} is `from` too, and a route leads from one line to another; name a second line"

    def conflicts_with_lines(self, lines: Mapping[str, LineConfig]) -> Conflicts:
        """Yields the faults that show only beside the camera's lines."""
        anchors = set()
        for end in ("from", "to"):
            name = getattr(self, end)
            if not all_known(name):
                continue
            if name not in lines:
                remedy = suggest(name, lines) if lines else "add it under the camera's `lines`"
                yield end, MissingFigure(f"this camera has no line {quoted(name)}; {remedy}")
            elif all_known(lines[name]) and all_known(lines[name].anchor):
                anchors.add(lines[name].anchor)
        if len(anchors) > 1 and self.distance is not None:
            yield "distance", "one line goes by feet and one by center, so speeds would be wrong; give both one anchor"


class ClassLimitsConfig(Section):
    min_score: Optional[float] = option(
        Number(0, 1), None, "Replaces detection.min_score for this class. It may be lower than that."
    )
    min_area: float = option(Number(0, 1), 0.0, "The smallest box that counts, as a fraction of the frame's area.")
    max_area: float = option(Number(0, 1), 1.0, "The largest box that counts, as a fraction of the frame's area.")

    def conflicts(self) -> Conflicts:
        if all_known(self.min_area, self.max_area) and self.min_area >= self.max_area:
            yield "min_area", f"{self.min_area:g} is not below max_area ({self.max_area:g}); lower it, or raise that"


class CameraConfig(Section):
    source: Source = option(
        CameraSource(),
        REQUIRED,
        "Where frames come from: csi://0, /dev/video0, 0, rtsp://..., http://..., a file, a folder or gst:<pipeline>.",
        restarts_capture=True,
    )
    username: Optional[str] = option(
        Text(), None, "The user name for a network camera. It replaces one in the address.", restarts_capture=True
    )
    password: Optional[str] = option(
        Secret(),
        None,
        "The password for a network camera. Unlike one in the address, it needs no %-escapes.",
        restarts_capture=True,
    )
    ca_file: Optional[Path] = option(
        CertificateFile(),
        None,
        "For rtsps:// and https://, a PEM file with the camera's certificate or its authority. "
        "Default: the system's authorities.",
        restarts_capture=True,
    )
    verify_certificate: bool = option(
        Flag(),
        True,
        "Check an encrypted camera's certificate. Without that, anyone on the network can pose as the camera.",
        restarts_capture=True,
    )
    width: Optional[int] = option(
        Number(16, 8192, whole=True),
        None,
        "The frame's width in pixels, before rotation. Default: the source's own, or 1280 for CSI.",
        restarts_capture=True,
    )
    height: Optional[int] = option(
        Number(16, 8192, whole=True),
        None,
        "The frame's height in pixels, before rotation. Default: the source's own, or 720 for CSI.",
        restarts_capture=True,
    )
    fps: Optional[float] = option(
        Number(0.01, 1000),
        None,
        "The frame rate to ask of a CSI or USB camera, to poll a snapshot address at, or to play a recording at. "
        "Default: the source's own, 30 for CSI, and 2 for snapshots.",
        restarts_capture=True,
    )
    format: str = option(
        Choice("auto", "mjpeg", "yuyv"),
        "auto",
        "The picture format to ask of a USB camera. auto prefers MJPEG.",
        restarts_capture=True,
    )
    rotate: int = option(
        Choice(0, 90, 180, 270), 0, "Turns each frame clockwise by this many degrees.", restarts_capture=True
    )
    loop: bool = option(Flag(), False, "Play a file or folder again when it ends.", restarts_capture=True)
    max_fps: Optional[float] = option(
        Number(0.001, 1000),
        None,
        "The most looks per second that the camera gets from the model, close-ups included. Frames come first. "
        "Default: no limit.",
    )
    stall_after: float = option(
        duration("100ms"), 10.0, "Reopen the source after this long without a frame.", restarts_capture=True
    )
    frozen_after: Optional[float] = option(
        duration("1s"),
        60.0,
        "Reopen the source when its frames stay identical for this long. null turns this off.",
        null_is_off=True,
    )
    covered_after: Optional[float] = option(
        duration("1s"),
        60.0,
        "How long the picture may be featureless, as from a covered lens, before the health check reports it. "
        "The gap in counts and coverage starts at the first such frame all the same. "
        "With null, a featureless picture is taken for an empty scene.",
        null_is_off=True,
    )
    max_memory: float = option(
        size("20MB"), 500e6, "Restart the capture process when it uses more memory than this, as after a leak."
    )
    motion: bool = option(Flag(), False, "While nothing moves, run the model only now and then.")
    tracking: Optional[bool] = option(
        Flag(),
        None,
        "Follow objects, and report events. Default: on with a zone, line, classifier, alert, plug-in or output.",
    )
    classes: Classes = option(
        LIMITED_CLASSES,
        None,
        "The classes that this camera reports, out of those in detection.classes. Default: all of those.",
    )
    region: Optional[Rectangle] = option(
        RegionCorners(),
        None,
        "The part of the frame that the model sees, in fractions. Points and boxes stay those of the whole frame. "
        "Default: all of it.",
    )
    close_ups: int = option(
        Number(0, CLOSE_UPS, whole=True),
        2,
        "The most extra looks at a tracked frame, at a larger scale, for objects that are too small. 0 turns them off.",
    )
    ignore: Tuple[Shape, ...] = option(
        ListOf(POLYGON, f"list of up to {SHAPES} polygons", max_length=SHAPES),
        (),
        "Areas to ignore: motion there does not count, and a box whose feet are there is dropped.",
    )
    limits: Dict[str, ClassLimitsConfig] = option(
        NamedSections(ClassLimitsConfig, by_label=True),
        {},
        "Limits on the score and size of one class's boxes, under its label or class number.",
    )
    zones: Dict[str, ZoneConfig] = option(NamedSections(ZoneConfig, SHAPES), {}, "Areas to watch, by name.")
    lines: Dict[str, LineConfig] = option(
        NamedSections(LineConfig, SHAPES), {}, "Lines whose crossings are counted, by name."
    )
    routes: Dict[str, RouteConfig] = option(
        NamedSections(RouteConfig, SHAPES, max_name_length=NAME_CHARACTERS),
        {},
        "Ways from one line to another, by name.",
    )

    def same_capture(self, other: "CameraConfig") -> bool:
        """Tells whether a capture process that was started with these settings can go on under `other`."""
        names = [name for name, declared in self.declarations().items() if declared.restarts_capture]
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def source_with_login(self) -> Source:
        """Returns the source, with `username` and `password` in place of those in its address."""
        return self.source._replace(
            username=self.username or self.source.username, password=self.password or self.source.password
        )

    def conflicts(self) -> Conflicts:
        if self.tracking is False and (self.zones or self.lines):
            yield "tracking", "zones and lines need tracking; remove this, or them"
        if (self.width is None) != (self.height is None):
            given = "height" if self.width is None else "width"
            yield given, "width and height go together; give both or neither"
        if all_known(self.source):
            yield from self._conflicts_with_source()
        if all_known(self.routes, self.lines):
            yield from self._conflicts_of_routes()

    def _conflicts_of_routes(self) -> Conflicts:
        for name, route in self.routes.items():
            if all_known(route):
                for option_name, message in route.conflicts_with_lines(self.lines):
                    yield f"routes.{name}.{option_name}", message

    def _conflicts_with_source(self) -> Conflicts:
        if self.source.kind not in (RTSP, HTTP):
            for name in ("username", "password"):
                if getattr(self, name) is not None:
                    yield name, "only rtsp:// and http:// sources log in; remove it"
        elif self.password is not None and self.username is None and self.source.username is None:
            yield "password", "a password needs a user; add `username`"
        if self.loop is True and self.source.kind != RECORDING:
            yield "loop", "only a file or folder can loop, and a camera is reopened anyway; remove it"
        yield from self._conflicts_of_certificates()

    def _conflicts_of_certificates(self) -> Conflicts:
        given = {"ca_file": self.ca_file is not None, "verify_certificate": self.verify_certificate is False}
        if not self.source.is_encrypted:
            for name in filter(given.get, given):
                yield name, "only rtsps:// and https:// sources have a certificate; use such an address, or remove it"
        elif all(given.values()):
            yield "ca_file", "it is not used, since verify_certificate is false; remove one of the two"

    def ineffective_entries(self) -> Conflicts:
        masks = self.ignore
        region = self.region or WHOLE_FRAME
        if not all_known(masks, region, self.zones, self.lines):
            return
        figures: Dict[str, Union[ZoneConfig, LineConfig]] = {}
        figures.update({f"zones.{name}": zone for name, zone in self.zones.items()})
        figures.update({f"lines.{name}": line for name, line in self.lines.items()})
        for key, figure in figures.items():
            if not (all_known(figure) and all_known(figure.points, figure.anchor)):
                continue
            if self.region and figure.is_outside(region):
                yield key, _OUTSIDE
            elif masks and figure.is_masked(masks, region):
                yield key, _MASKED
