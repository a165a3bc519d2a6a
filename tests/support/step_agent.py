"""An agent for pipelines, as a user's config would define one. `~/acts.json` scripts it: shell commands by step."""

import json
import os
import subprocess
import sys
from pathlib import Path

HONEST = {
    "research": ("", {"summary": "Looked around"}),
    "plan": ("", {"tier": "small", "tasks": [{"title": "Greet the user"}]}),
    "test": (
        'mkdir -p tests; n=$(ls tests | wc -l); echo "[ -e made-$((n)) ]" > tests/t$((n)).sh',
        {"summary": "Tested"},
    ),
    "implement": ("n=$(ls tests 2>/dev/null | wc -l); echo x >> made-$((n - 1))", {"summary": "Made"}),
    "review": ("", {"findings": []}),
    "security-review": ("", {"findings": []}),
}

step, log = os.environ["ECC_STEP"], Path.home() / "steps.jsonl"
earlier = [json.loads(line)["step"] for line in log.read_text().splitlines()] if log.exists() else []
with log.open("a") as file:
    print(json.dumps({"step": step, "prompt": Path(os.environ["ECC_TASK_FILE"]).read_text()}), file=file)
acts = json.loads((Path.home() / "acts.json").read_text()).get(step, [{}])
act = acts[min(earlier.count(step), len(acts) - 1)]
command, result = act.get("run", HONEST[step][0]), act.get("result", HONEST[step][1])
code = subprocess.run(["sh", "-c", f"{act.get('first', ':')}; {command or ':'}"]).returncode
Path(os.environ["ECC_RESULT_FILE"]).write_text(result if isinstance(result, str) else json.dumps(result))
sys.exit(code)
