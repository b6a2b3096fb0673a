"""Always-on object detection for NVIDIA Jetson. docs/python.md lists the public names."""

import importlib
import os
import sys
import types
from typing import TYPE_CHECKING, Any

from edge.core.errors import EdgeError, UserError

if TYPE_CHECKING:
    from edge.core.detections import Detections
    from edge.inference.detector import Detector

__all__ = ["Detections", "Detector", "EdgeError", "UserError", "__version__"]
__version__ = "0.3.0"

if os.uname().machine == "aarch64" and sys.version_info < (3, 7):
    # The OpenBLAS in numpy 1.19.5 mistakes a Jetson's processor and dies on import with an illegal instruction.
    os.environ.setdefault("OPENBLAS_CORETYPE", "ARMV8")

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or newer releases of ONNX Runtime report to Microsoft

_LAZY = {"Detections": "edge.core.detections", "Detector": "edge.inference.detector"}


class _Package(types.ModuleType):
    """Keeps numpy out of `import edge`. Python 3.6 has no module-level __getattr__."""

    def __getattr__(self, name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'edge' has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name]), name)


sys.modules[__name__].__class__ = _Package
