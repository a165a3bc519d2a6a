"""The real Gemini CLI from npm, set up in a world to talk to the scripted model."""

import json

from tests.support.world import npm_program

PLAN = {"model": "gemini-2.5-pro"}  # with no model named, it asks a model to choose one
REFUSALS = 2
SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": REFUSALS},
    "model": {"disableLoopDetection": True},  # it would stop the simplest loops before ecc sees them
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}


def set_up(world, model, *, trusted=True):
    world.install("gemini", npm_program("gemini"))
    world.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": model.url}
    world.write(world.home / ".gemini/settings.json", json.dumps(SETTINGS))
    if trusted:
        # Trust goes by path, and worktrees lie beside the repository.
        world.write(world.home / ".gemini/trustedFolders.json", json.dumps({str(world.repo.parent): "TRUST_FOLDER"}))
