"""Remembers which outbox belongs to which address, so that an edit of the list leaves each backlog where it belongs.

An address keeps its outbox wherever it moves in the list. A new address takes over the outbox of one that has gone,
since it is most likely the correction of that one.
"""

import hashlib
import itertools
import json
import logging
import os
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

from edge.config.notify_addresses import scheme_of
from edge.util.files import atomic_write

log = logging.getLogger(__name__)

FILE_NAME = "notify.json"  # in paths.state
_FORMAT = 1


class _OutboxOwner(NamedTuple):
    outbox: str
    address_sha256: str
    scheme: str
    place: Optional[int]  # in the list, from 1. None once the address has been removed


def outbox_names(state: Path, addresses: Sequence[str]) -> List[str]:
    """Returns the name of each address's outbox in the store. It changes nothing."""
    owners = _assign(_read(state), addresses)
    return [owner.outbox for owner in owners[: len(addresses)]]


def save_outbox_names(state: Path, addresses: Sequence[str]) -> None:
    """Saves the result of `outbox_names`, if it is new."""
    saved = _read(state)
    owners = _assign(saved, addresses)
    if owners == saved:
        return
    content = {"format": _FORMAT, "outboxes": [owner._asdict() for owner in owners]}
    try:
        state.mkdir(parents=True, exist_ok=True)
        with atomic_write(state / FILE_NAME) as file:
            os.fchmod(file.fileno(), 0o600)  # a short topic or password could be guessed from its hash
            file.write(json.dumps(content).encode())
    except OSError as error:
        cause = f"cannot write {state / FILE_NAME}: {error.strerror}"
        log.warning("notify: %s; check the disk before you reorder or remove addresses", cause)


def _read(state: Path) -> List[_OutboxOwner]:
    """Returns what was saved. Without that, the addresses get the outboxes in their order, so no backlog is lost."""
    try:
        entries = json.loads((state / FILE_NAME).read_bytes())["outboxes"]
        return [_OutboxOwner(*(entry[field] for field in _OutboxOwner._fields)) for entry in entries]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _assign(saved: Sequence[_OutboxOwner], addresses: Sequence[str]) -> List[_OutboxOwner]:
    """Returns the owners for these addresses in their order, followed by those whose outboxes are unused."""
    wanted = [
        _OutboxOwner("", hashlib.sha256(os.fsencode(address)).hexdigest(), scheme_of(address), place)
        for place, address in enumerate(addresses, 1)
    ]
    outboxes: Dict[_OutboxOwner, str] = {}
    for new, old in sorted(itertools.product(wanted, saved), key=lambda pair: _difference(*pair)):
        if new not in outboxes and old.outbox not in outboxes.values():
            outboxes[new] = old.outbox

    taken = {old.outbox for old in saved}
    names = (f"notify:{number}" for number in itertools.count(1))
    unused_names = (name for name in names if name not in taken)
    owners = [new._replace(outbox=outboxes.get(new) or next(unused_names)) for new in wanted]
    return owners + [old._replace(place=None) for old in saved if old.outbox not in outboxes.values()]


def _difference(new: _OutboxOwner, old: _OutboxOwner) -> Tuple[bool, bool, bool, bool]:
    """Ranks how unlikely it is that two addresses mean the same recipient."""
    is_other_address = new.address_sha256 != old.address_sha256
    was_removed_earlier = old.place is None
    is_other_service = new.scheme.rstrip("s") != old.scheme.rstrip("s")  # ntfys:// is ntfy:// with TLS
    return is_other_address, was_removed_earlier, is_other_service, new.place != old.place
