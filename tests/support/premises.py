"""What the examples in the docs take for granted, such as a session named `login`.

A premise is set up just before the first line of an example that matches its pattern. So a new example that uses
the usual names needs nothing here.
"""

import json
import re
import sys
from pathlib import Path

from tests.support.chats import Chat, bare_remote, commit, warm
from tests.support.manual import examples
from tests.support.pipeline import Pipeline

PREMISES = {}
STAND_IN = f"""[agents.claude]
command = '''if [ -n "$ECC_STEP" ]; then {sys.executable} {Path(__file__).with_name("step_agent.py")}
else echo done > {{worker_slug}}.txt; fi'''
"""
_IN_A_TERMINAL = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"


class Stage:
    """A repository in which `claude` stands for a command that does each task at once, and `pytest` for its tests."""

    def __init__(self, world, fixture):
        self.world, self.fixture = world, fixture
        self.blanks = {}  # a pattern, such as ID, and the function that gives what a reader would put there
        self._met, self._assignments = set(), []
        Pipeline(world)
        world.configure(STAND_IN)
        world.script("pytest", 'for t in tests/*.sh; do [ ! -e "$t" ] || sh "$t" || exit 1; done; echo passed')
        world.write(world.repo / ".env", "PORT=1\n")
        world.env["GIT_ALLOW_PROTOCOL"] = "file"

    def meet(self, premise):
        if premise not in self._met:
            self._met.add(premise)
            premise(self)

    def run(self, line, code=0, typed=None):
        for pattern, premise in PREMISES.items():
            if re.search(pattern, line):
                self.meet(premise)
        for pattern, fill in self.blanks.items():
            line = re.sub(pattern, lambda _, fill=fill: fill(), line)
        shell = ["bash", "-e", "-o", "pipefail", "-c", "\n".join([*self._assignments, line])]
        if re.fullmatch(r"\w+=\S+", line):
            self._assignments.append(line)
        terminal = [sys.executable, "-c", _IN_A_TERMINAL] if typed else []
        done = self.world.run(*terminal, *shell, code=code, stdin=typed or "")
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout

    def login(self, workers, *flags):
        """The first premise that needs this session says what its workers do, unless the example has launched it."""
        if not (self.world.repo / ".orchestration/login").exists():
            self.world.ecc("run", self.world.plan(workers, "login", agent="claude"), *flags)


def premise(pattern):
    def register(function):
        PREMISES[pattern] = function
        return function

    return register


def shown(place, language):
    return next(one.text for one in examples() if one.place.startswith(place) and one.language == language)


@premise(r"(?<!/)\b(plan|login)\.json")
def _plan_files(stage):
    stage.world.write(stage.world.repo / "login.json", shown("docs/merging.md", "json"))
    stage.world.write(stage.world.repo / "plan.json", shown("docs/merging.md", "json"))
    stage.world.write(stage.world.repo / ".git/info/exclude", "*.json\n")


@premise(r"ecc (send|report|stop) ")
def _login_at_work(stage):
    stage.login(dict.fromkeys(("api", "ui"), "export -p > ~/$ECC_WORKER.env; sleep 600"))
    stage.world.await_file(stage.world.home / "ui.env")
    stage.blanks[r"^(?=ecc report --)"] = lambda: ". ~/ui.env; "


@premise(r"ecc (compare login|pick)")
def _login_with_tries(stage):
    stage.login({"api": {"tries": 2}}, "--wait")


@premise(r"--after ui")
def _login_with_two_workers(stage):
    stage.login({"api": {}, "ui": {}})


@premise(r"ecc (?!run |compare|pick|orch |multi|consult|pm2|work-items)[^\"]* (login|api)(?![\w.-])")
def _login_completed(stage):
    stage.login({"api": {}}, "--wait")


@premise(r"ecc (restore|gc) login|refs/ecc/saved")
def _login_torn_down(stage):
    stage.meet(_login_completed)
    stage.world.write(stage.world.repo.with_name("shop-login-api") / ".env", "PORT=2\n")
    stage.world.ecc("down", "login")
    saved = stage.world.git("for-each-ref", "--format=%(refname)", "refs/ecc/saved/login/api")
    stage.blanks[r"\bRUN\b"] = lambda: saved.rpartition("/")[2]


@premise(r"ecc gate")
def _a_pipeline_at_its_last_gate(stage):
    def open_gate():
        stage.world.ecc("wait", "run-1", code=2)
        return stage.world.json("gate", "list")["gates"][0]["id"]

    stage.world.ecc("orch", "add-feature", "greet users", "--check", "pytest", code=2)
    stage.world.ecc("gate", "approve", open_gate())
    stage.blanks |= {r"\bID\b|run-1-3fa2-\d": open_gate, r"\bSESSION\b": lambda: "run-1"}


@premise(r"main\.\.HEAD")
def _a_topic_branch(stage):
    stage.world.git("switch", "-qc", "topic")
    stage.world.write(stage.world.repo / "app.py", "print('topic')\n")
    commit(stage.world)


@premise(r"ecc (enable|import)")
def _compiled_redaction_rules(stage):
    warm(stage.world, stage.fixture("rules"))


@premise(r"ecc (checkpoint|session (list|resume)|disable)")
def _a_conversation_behind_the_branch_cart(stage):
    stage.meet(_compiled_redaction_rules)
    stage.world.ecc("enable")
    bare_remote(stage.world), bare_remote(stage.world, "private")
    stage.world.git("switch", "-qc", "cart")
    Chat(stage.world).turn("src/cart.py", "line\n" * 50)
    commit(stage.world)


@premise(r"ecc session tokens ID")
def _a_costly_conversation(stage):
    stage.meet(_compiled_redaction_rules)
    chat = Chat(stage.world).ask("Read it all")
    stage.blanks[r"\bID\b"] = lambda: chat.id
    for name, path in (("main", chat.path), ("sub", chat.path.with_suffix("") / "subagents/agent-1.jsonl")):
        chat.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        for number in range(20):
            usage = {"input_tokens": 100, "output_tokens": 10, "cache_read_input_tokens": 4000}
            chat.add("assistant", [], id=f"{name}{number}", model=chat.model, usage=usage)


@premise(r"ecc loop-status|claude:latest")
def _a_stuck_transcript(stage):
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "make"}}
    line = {"type": "assistant", "sessionId": "s1", "timestamp": "2026-03-02T09:00:00.000Z"}
    text = json.dumps(line | {"message": {"role": "assistant", "content": [call]}}) + "\n"
    stage.world.write(stage.world.home / ".claude/projects/-shop/s1.jsonl", text)
    stage.world.write(stage.world.repo / "session.jsonl", text)


@premise(r"skills:")
def _observations(stage):
    observed = shown("docs/session-inspect.md#skills", "json")
    stage.world.write(stage.world.repo / ".claude/ecc/skills/observations.jsonl", observed)


@premise(r"ecc pm2")
def _npm_scripts(stage):
    scripts = {name: f"node {name}.js" for name in ("dev", "api", "worker")}
    stage.world.write(stage.world.repo / "package.json", json.dumps({"scripts": scripts}))


@premise(r"^tmux ")
def _the_users_tmux(stage):
    stage.world.run("tmux", "new-session", "-d")


@premise(r"^claude mcp")
def _claude_code(stage):
    stage.fixture("claude")


@premise(r"ecc epic|sync-github")
def _github_with_epic_12(stage):
    hub = stage.fixture("hub")
    while hub.add_issue("Old", state="closed") < 11:
        pass
    hub.add_issue("Cart", "- [ ] Add the model", labels=["epic"])
