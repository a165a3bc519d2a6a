"""The real Codex from npm, set up in a world to talk to the scripted model."""

from tests.support.world import npm_program

ASKING = {"codex_args": {"sandbox_permissions": "require_escalated", "justification": "May I?"}}

_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
{settings}
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
request_max_retries = 1
stream_max_retries = 1
[analytics]
enabled = false
[feedback]
enabled = false
[features]
plugins = false
apps = false
daemon_updates = false
# A world is under /tmp, all of which the sandbox would otherwise leave writable.
[sandbox_workspace_write]
exclude_slash_tmp = true
{sandbox}
"""


def set_up(world, model, *, trusted=True, settings="", sandbox=""):
    world.install("codex", npm_program("codex"))
    world.env["SCRIPTED_KEY"] = "dummy"
    trust = f'[projects."{world.repo}"]\ntrust_level = "trusted"\n' if trusted else ""
    config = _CONFIG.format(url=model.url, settings=settings, sandbox=sandbox)
    return world.write(world.home / ".codex/config.toml", config + trust)
