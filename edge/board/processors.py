"""Clocks and load of the CPU and the GPU, and the memory that they share."""

import re
from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Optional, Tuple

from edge.board.sysfs import find, read_int, read_scaled, read_text

_GPU_NAMES = ("gpu", "gp10b", "gv11b", "ga10b")
_MEMORY_CLOCKS = ("sys/kernel/debug/clk/override.emc/clk_rate", "sys/kernel/debug/bpmp/debug/clk/emc/rate")
_MEMORY = {"total": "MemTotal", "available": "MemAvailable", "swap_total": "SwapTotal", "swap_free": "SwapFree"}


class _Clock(NamedTuple):
    current: Optional[int]  # Hz
    floor: Optional[int]
    ceiling: Optional[int]


def _clock(folder: Path, prefix: str, unit: int) -> _Clock:
    rates = (read_int(folder / f"{prefix}{name}_freq") for name in ("cur", "min", "max"))
    return _Clock(*(rate * unit if rate else None for rate in rates))


def _gpu_folder(root: Path) -> Optional[Path]:
    named = [
        entry
        for entry in find(root, "sys/class/devfreq/*")
        if read_text(entry / "device/of_node/name") in _GPU_NAMES or entry.name == "gpu-gpc-0"
    ]
    return next(iter(named + find(root, "sys/devices/gpu.0/devfreq/*")), None)


class Processors:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._cores = find(root, "sys/devices/system/cpu/cpu[0-9]*")
        self._gpu = _gpu_folder(root)
        self._gpu_loads = [*([self._gpu / "device/load"] if self._gpu else []), root / "sys/devices/gpu.0/load"]
        self._ticks: Optional[Tuple[int, int]] = None

    def clocks(self) -> Dict[str, Any]:
        """`cpu` is the fastest core that is online. The memory's clock takes root to read."""
        cores = [_clock(core / "cpufreq", "scaling_", 1000) for core in self._cores if read_int(core / "online") != 0]
        gpu = _clock(self._gpu, "", 1) if self._gpu else _Clock(None, None, None)
        pinned = [clock.floor >= clock.ceiling for clock in (*cores, gpu) if clock.floor and clock.ceiling]
        return {
            "cpu": max((core.current for core in cores if core.current), default=None),
            "cpu_max": max((core.ceiling for core in cores if core.ceiling), default=None),
            "cores": len(cores) or None,
            "gpu": gpu.current,
            "gpu_max": gpu.ceiling,
            "memory": next(filter(None, (read_int(self._root / path) for path in _MEMORY_CLOCKS)), None),
            "pinned": all(pinned) if pinned else None,
        }

    def load(self) -> Dict[str, Optional[float]]:
        """Percentages. The CPU's is the mean of all cores since the last call, so the first call has none."""
        gpu = (read_scaled(path, 10) for path in self._gpu_loads)
        return {"cpu": self._cpu_load(), "gpu": next((load for load in gpu if load is not None), None)}

    def _cpu_load(self) -> Optional[float]:
        line = re.match(r"cpu((?: +\d+){8})", read_text(self._root / "proc/stat") or "")
        if not line:
            return None
        ticks: List[int] = [int(count) for count in line.group(1).split()]
        total, idle = sum(ticks), ticks[3] + ticks[4]
        before, self._ticks = self._ticks, (total, idle)
        if before is None or total <= before[0] or idle < before[1]:  # the counts fall when a core goes offline
            return None
        return round(max(0.0, 100 - 100 * (idle - before[1]) / (total - before[0])), 1)


def read_memory(root: Path) -> Dict[str, Optional[int]]:
    """In bytes. The GPU draws on the same memory, and cannot use swap."""
    sizes = dict(re.findall(r"^(\w+): *(\d+) kB", read_text(root / "proc/meminfo") or "", re.MULTILINE))
    return {name: int(sizes[key]) * 1024 if key in sizes else None for name, key in _MEMORY.items()}
