"""The alerts' memory as JSON, and how its times carry over to another boot."""

import json
import math
from typing import Any, Dict, NamedTuple, Optional, Tuple

from edge.scene.alerts.memory import AlertMemory, CameraMemory, Cooldown, Moment, RememberedObject, RememberedStay

FORMAT = 1


class BoardClocks(NamedTuple):
    """The board's clocks at one moment."""

    boot_id: str
    monotonic: float
    wall_time: Optional[float]  # None while that clock is not synchronised


def encode_memory(memory: AlertMemory, now: BoardClocks) -> bytes:
    cooldowns = [
        {"camera": camera, "alert": alert, "began": cooldown.began._asdict(), "seconds": cooldown.seconds}
        for (camera, alert), cooldown in memory.cooldowns.items()
    ]
    cameras = {name: _encode_camera(camera) for name, camera in memory.cameras.items()}
    document = {"format": FORMAT, "saved": now._asdict(), "cooldowns": cooldowns, "cameras": cameras}
    return json.dumps(document).encode("ascii")


def _encode_camera(camera: CameraMemory) -> Dict[str, Any]:
    objects = [{**each._asdict(), "stays": [stay._asdict() for stay in each.stays]} for each in camera.objects]
    return {"last_watched": camera.last_watched._asdict(), "episodes": camera.episodes, "objects": objects}


def decode_memory(content: bytes, now: BoardClocks) -> AlertMemory:
    """Returns the memory with its times on this boot's clock. Raises ValueError if the content is of no use."""
    try:
        document = json.loads(content.decode("ascii"))
        if document["format"] == FORMAT:
            return _MemoryDecoder(document["saved"], now).memory(document)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise ValueError("it is damaged") from None
    raise ValueError("it has the format of another release")


class _MemoryDecoder:
    """Checks each value as it reads it, since one of the wrong type would otherwise fail in the detection thread."""

    def __init__(self, saved: Dict[str, Any], now: BoardClocks) -> None:
        self._saved = BoardClocks(saved["boot_id"], _number(saved["monotonic"]), _optional_number(saved["wall_time"]))
        self._is_same_boot = self._saved.boot_id == now.boot_id and self._saved.monotonic <= now.monotonic

    def memory(self, document: Dict[str, Any]) -> AlertMemory:
        cooldowns = {}
        for entry in document["cooldowns"]:
            key = _text(entry["camera"]), _text(entry["alert"])
            cooldowns[key] = Cooldown(self._moment(entry["began"]), _number(entry["seconds"]))
        return AlertMemory(cooldowns, {name: self._camera(entry) for name, entry in document["cameras"].items()})

    def _camera(self, entry: Dict[str, Any]) -> CameraMemory:
        objects = tuple(map(_decode_object, entry["objects"]))
        return CameraMemory(self._moment(entry["last_watched"]), _texts(entry["episodes"]), objects)

    def _moment(self, entry: Dict[str, Any]) -> Moment:
        at = min(_number(entry["at"]), self._saved.monotonic)
        wall_time = _optional_number(entry["wall_time"])
        if self._is_same_boot:
            return Moment(at, wall_time)
        # The monotonic clock starts at 0 with each boot, which came no sooner than the save.
        before_save = self._saved.monotonic - at
        if wall_time is None and self._saved.wall_time is not None:
            wall_time = self._saved.wall_time - before_save
        return Moment(-before_save, wall_time)


def _decode_object(entry: Dict[str, Any]) -> RememberedObject:
    x1, y1, x2, y2 = map(_number, entry["box"])
    if not (x1 < x2 and y1 < y2):
        raise ValueError
    stays = tuple(map(_decode_stay, entry["stays"]))
    return RememberedObject(_text(entry["label"]), (x1, y1, x2, y2), _optional_number(entry["rested"]), stays)


def _decode_stay(entry: Dict[str, Any]) -> RememberedStay:
    zone = None if entry["zone"] is None else _text(entry["zone"])
    return RememberedStay(zone, _number(entry["seconds"]), _texts(entry["alerted"]), _texts(entry["episodes"]))


def _number(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError
    return float(value)


def _optional_number(value: Any) -> Optional[float]:
    return None if value is None else _number(value)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _texts(values: Any) -> Tuple[str, ...]:
    return tuple(map(_text, values))
