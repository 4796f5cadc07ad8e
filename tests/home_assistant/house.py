"""A small house in real Home Assistant, on loopback, with no frontend and no discovery.

Run it with Home Assistant's Python: house.py FOLDER PORT. It prints an administrator's token when it is up.
"""

import asyncio
import sys
from datetime import timedelta

from homeassistant import auth, bootstrap, config_entries, core, core_config, loader
from homeassistant.components.homeassistant.exposed_entities import async_expose_entity
from homeassistant.helpers import area_registry, entity_registry, floor_registry
from homeassistant.setup import async_setup_component

THINGS = {
    "lock.front_door": ("Front Door", "locked", {}),
    "cover.garage": ("Garage Door", "closed", {"device_class": "garage"}),
    "cover.blind": ("Office Blind", "closed", {"device_class": "blind"}),
    "light.bed": ("Bed Light", "off", {"supported_color_modes": ["brightness"]}),
    "light.desk": ("Desk Lamp", "on", {}),
    "switch.printer": ("3D printer", "off", {}),
    "switch.secret": ("Hidden Pump", "off", {}),
    "scene.mood": ("Mood Lighting", "unknown", {}),
    "sensor.humidity": ("Outdoor Humidity", "55", {"device_class": "humidity"}),
}
SERVICES = {
    "lock": {"lock": "locked", "unlock": "unlocked"},
    "cover": {"open_cover": "open", "close_cover": "closed"},
    **{domain: {"turn_on": "on", "turn_off": "off"} for domain in ("light", "switch", "scene")},
}


def furnish(hass):
    floor = floor_registry.async_get(hass).async_create("Upstairs")
    office = area_registry.async_get(hass).async_create("Office", aliases={"Study"}, floor_id=floor.floor_id)
    registry = entity_registry.async_get(hass)
    for entity_id, (name, state, attributes) in THINGS.items():
        domain, key = entity_id.split(".")
        registry.async_get_or_create(domain, "test", key, suggested_object_id=key, original_name=name)
        hass.states.async_set(entity_id, state, {"friendly_name": name, **attributes})
        async_expose_entity(hass, "conversation", entity_id, key != "secret")
    registry.async_update_entity("light.desk", area_id=office.id)

    @core.callback
    def serve(call):
        given = call.data["entity_id"]
        for entity_id in [given] if isinstance(given, str) else given:
            attributes = hass.states.get(entity_id).attributes
            hass.states.async_set(entity_id, SERVICES[call.domain][call.service], attributes)

    for domain, services in SERVICES.items():
        for service in services:
            hass.services.async_register(domain, service, serve)


async def main(folder, port):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    config = {
        "http": {"server_host": ["127.0.0.1"], "server_port": port},
        "automation": [{"id": "confirm", "use_blueprint": {"path": "streamdef/home-assistant-confirm.yaml"}}],
    }
    hass.config_entries = config_entries.ConfigEntries(hass, config)
    await bootstrap.async_load_base_functionality(hass)
    await core_config.async_process_ha_core_config(hass, {})
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    for name in (
        "homeassistant",
        "http",
        "api",
        "websocket_api",
        "config",
        "assist_pipeline",
        "wyoming",
        "automation",
    ):
        assert await async_setup_component(hass, name, config), name
    furnish(hass)
    await hass.async_start()
    user = await hass.auth.async_create_user("Owner", group_ids=["system-admin"])
    token = await hass.auth.async_create_refresh_token(
        user,
        client_name="test",
        token_type="long_lived_access_token",
        access_token_expiration=timedelta(days=1),
    )
    print(hass.auth.async_create_access_token(token), flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2])))
