"""How the speeds of a minute's trips are stored, and their percentiles.

Each speed is a whole number of tenths of a km/h, followed by a space: "483 507 ". So two minutes are added by joining
their texts, and the percentiles of any interval are exact, which those of stored medians would not be.
"""

import math
import sqlite3
from typing import Any, List, Mapping, Optional, Sequence


def encode_speed(trip: Mapping[str, Any]) -> str:
    """Returns what a `route_completed` event with these fields adds to its minute. It is empty without a speed."""
    speed = trip.get("speed_kmh")
    if not isinstance(speed, (int, float)) or not 0 <= speed < math.inf:
        return ""
    return f"{round(speed * 10)} "


def decode_speeds(stored: str) -> List[int]:
    """Returns the speeds in tenths of a km/h. Raises sqlite3.DatabaseError if they are garbled."""
    try:
        return [int(tenths) for tenths in stored.split()]
    except ValueError:
        raise sqlite3.DatabaseError("a row of route_counts is garbled") from None


def percentile_kmh(sorted_tenths: Sequence[int], percent: int) -> Optional[float]:
    """Returns a percentile to 0.1 km/h, or None if there are no speeds.

    It interpolates between the two nearest speeds, as numpy and a spreadsheet's PERCENTILE do. Whole numbers keep a
    half from being rounded one way or the other by chance.
    """
    if not sorted_tenths:
        return None
    index, percent_to_next = divmod((len(sorted_tenths) - 1) * percent, 100)
    tenths = sorted_tenths[index]
    if percent_to_next:
        step = sorted_tenths[index + 1] - tenths
        tenths += (step * percent_to_next + 50) // 100
    return tenths / 10
