"""Keeps a plug-in's file out of the folders that the service writes in.

Otherwise any fault that lets somebody write a file there would also let them run code.
"""

import os
from pathlib import Path
from typing import Dict, List, Mapping, Optional, Set

from edge.config.options import Config, PathsConfig
from edge.config.options.outputs import JsonlConfig, OutputsConfig
from edge.config.parsing import all_known
from edge.config.tree import Node, Problem

PLUGIN_REMEDY = "move it to a folder that edge only reads, such as /etc/edge/plugins"


def written_folders(paths: PathsConfig, outputs: OutputsConfig) -> Dict[str, Path]:
    """Returns the folders that the service writes in, by the option that names each."""
    folders = {f"paths.{name}": folder for name, folder in vars(paths).items() if all_known(folder)}
    for name, output in outputs.turned_on().items():
        path = getattr(output, "path", None)
        if isinstance(path, str) and all_known(paths.state):
            place = paths.state / os.path.expanduser(path)
            folders[f"outputs.{name}.path"] = place.parent if isinstance(output, JsonlConfig) else place
    return folders


def _folders_on_the_way(path: Path) -> Set[Path]:
    """Returns each folder that holds the file, or a link that leads to it, under its real name."""
    folders = set()
    followed = set()
    ahead = [path]
    while ahead:
        step = ahead.pop()
        folders.add(Path(os.path.realpath(step.parent)))
        for part in (step, *step.parents):
            folder = Path(os.path.realpath(part.parent))
            link = folder / part.name
            if link not in followed and os.path.islink(link):
                followed.add(link)
                folders.add(folder)
                ahead.append(folder / os.readlink(str(link)) / step.relative_to(part))
    return folders


def why_misplaced(source: Path, written: Mapping[str, Path]) -> Optional[str]:
    """Says in which of the written folders a plug-in's file lies, or returns None if it lies in none."""
    on_the_way = _folders_on_the_way(source)
    for option_name, folder in written.items():
        real_folder = Path(os.path.realpath(folder))
        if any(real_folder == other or real_folder in other.parents for other in on_the_way):
            return f"{source} lies in {folder} or is reached through it, and edge writes there ({option_name})"
    return None


def misplaced_plugins(config: Config, default_paths: PathsConfig, merged: Node) -> List[Problem]:
    """Returns a problem for each plug-in that lies where the service writes. `merged` is the configuration's tree."""
    if not config.plugins:
        return []
    given_paths = {name: path for name, path in vars(config.paths).items() if path}
    written = written_folders(default_paths.replace(**given_paths), config.outputs)
    problems = []
    for name, plugin in config.plugins.items():
        cause = why_misplaced(plugin.source, written) if all_known(plugin.source) else None
        if cause:
            place = merged.value["plugins"].value[name].value["source"].place
            problems.append(Problem(place, f"plugins.{name}.source", f"{cause}; {PLUGIN_REMEDY}"))
    return problems
