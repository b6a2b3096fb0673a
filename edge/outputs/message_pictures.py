"""Keeps the pictures that messages carry."""

from typing import List

from edge.config.options import Config
from edge.outputs.base import Output, OutputInstance


class MessagePictures(Output):
    @classmethod
    def instances(cls, name: str, config: Config) -> List[OutputInstance]:
        return []
