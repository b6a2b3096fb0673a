"""Runs Home Assistant with only MQTT and automations, on loopback. Home Assistant's own Python runs this file.

The arguments are its configuration folder and the broker's port. Each line on standard input is a service call, or
`null`, and is answered with a line that holds all states and the `noted` events so far.
"""

import asyncio
import json
import sys
from pathlib import Path

from homeassistant import bootstrap, config, config_entries, core, core_config, loader
from homeassistant.components import http
from homeassistant.components.network import util as network_util
from homeassistant.helpers.json import json_dumps
from homeassistant.setup import async_setup_component


def keep_to_loopback(folder):
    """Keeps it from listening on every interface, and from looking for a route to the internet."""
    http.DEFAULT_BIND[:] = ["127.0.0.1"]
    network_util.async_get_source_ip = lambda target: "127.0.0.1"
    (folder / ".storage/http").unlink(missing_ok=True)  # or it would ignore the port in its configuration


async def start(folder, broker_port):
    """Does what its own start does, but for the default integrations, some of which use the network."""
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    await core_config.async_process_ha_core_config(hass, {})
    for integration in ("homeassistant", "http", "automation", "mqtt"):
        assert await async_setup_component(hass, integration, settings), integration
    if not hass.config_entries.async_entries("mqtt"):
        flows = hass.config_entries.flow
        form = await flows.async_init("mqtt", context={"source": "user"})
        other = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
        answers = {"broker": "127.0.0.1", "port": broker_port, "other_settings": other}
        done = await flows.async_configure(form["flow_id"], answers)
        assert done["type"] == "create_entry", done
    return hass


async def main(folder, broker_port):
    keep_to_loopback(folder)
    hass = await start(folder, broker_port)
    noted = []
    hass.bus.async_listen("noted", core.callback(lambda event: noted.append(event.data)))
    await hass.async_start()
    while True:
        line = await asyncio.to_thread(sys.stdin.readline)
        if not line:
            break
        call = json.loads(line)
        if call:
            await hass.services.async_call(*call, blocking=True)
        states = {state.entity_id: {"state": state.state, **state.attributes} for state in hass.states.async_all()}
        print(json_dumps({"states": states, "noted": noted}), flush=True)
    await hass.async_stop()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
