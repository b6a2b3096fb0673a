"""Takes commands from the command line."""

from pathlib import Path

from edge.core.commands import CommandQueue
from edge.service.config_files import ConfigFiles


class CommandSocket:
    def __init__(self, runtime: Path, files: ConfigFiles, commands: CommandQueue) -> None:
        pass

    def start(self) -> None:
        pass

    def close(self) -> None:
        pass
