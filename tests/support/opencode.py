"""The real OpenCode from npm, set up in a world to talk to the scripted model."""

import json

from tests.support.world import npm_program

REFUSALS = 6
# For a bare `touch` outside the worktree it asks twice: for the folder, then for the command.
ASKING = {"shell": "env touch ~/outside.txt"}
_SWITCHED_OFF = ("AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH", "SHARE")


def set_up(world, model, *, trusted=True, **settings):
    """It has no trust dialog. Returns the user's settings file."""
    world.install("opencode", npm_program("opencode"))
    world.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF} | {"npm_config_offline": "true"}
    provider = {
        "options": {"baseURL": f"{model.url}/v1", "apiKey": "dummy"},
        "models": {"claude-sonnet-4-5": {}, "claude-haiku-4-5": {}, "claude-opus-4-5": {}},
    }
    settings |= {
        "$schema": "https://opencode.ai/config.json",  # or it adds this itself
        "model": "anthropic/claude-sonnet-4-5",
        "small_model": "anthropic/claude-sonnet-4-5",
        "enabled_providers": ["anthropic"],
        "provider": {"anthropic": provider},
    }
    return world.write(world.home / ".config/opencode/opencode.json", json.dumps(settings))
