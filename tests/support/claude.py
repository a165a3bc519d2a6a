"""The real Claude Code from npm, set up in a world to talk to the scripted model."""

import json

from tests.support.world import npm_program

KEY = "sk-ant-dummy-00000000000000000000"
_SWITCHED_OFF = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
)


def set_up(world, model, *, trusted=True):
    world.install("claude", npm_program("claude"))
    world.env |= dict.fromkeys(_SWITCHED_OFF, "1")
    world.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_MAX_RETRIES": "1"}
    answers = {
        "hasCompletedOnboarding": True,
        "hasSeenAutoDefaultNudge": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
        "projects": {str(world.repo): {"hasTrustDialogAccepted": True}} if trusted else {},
    }
    world.write(world.home / ".claude.json", json.dumps(answers))
    # Its default, auto mode, needs a check that only the real service offers.
    world.write(world.home / ".claude/settings.json", json.dumps({"permissions": {"defaultMode": "default"}}))
