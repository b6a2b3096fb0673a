"""Loads Apprise, and keeps what it says out of the log. Import it only where it is needed: it takes about 20 MB."""

import logging
import warnings
from typing import Any, Optional

import apprise
from urllib3.exceptions import InsecureRequestWarning

# These quote addresses, of which even the host may be the key.
for _name in ("apprise", "urllib3", "requests", "oauthlib", "requests_oauthlib"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())
warnings.filterwarnings("ignore", category=InsecureRequestWarning)  # which names the host of an address with verify=no


def parse_service(address: str) -> Optional[Any]:
    """Returns Apprise's object for an address, or None if Apprise does not accept that. It sends nothing."""
    asset = apprise.AppriseAsset(
        app_id="edge",
        app_desc="edge",
        image_url_mask="",  # or a phone would fetch Apprise's icons from the internet
        image_url_logo="",
    )
    try:
        return apprise.Apprise.instantiate(address, asset=asset)
    except Exception:  # its parsers raise errors of any type for odd text, and those may quote the address
        return None
