"""The slash commands. Each is one call of `ecc`."""

from typing import NamedTuple


class SlashCommand(NamedTuple):
    name: str
    description: str
    cues: str  # words of a request for which `ecc consult` suggests it
    argument: str = "DESCRIPTION"
    takes_agent: bool = True
    afterwards: str = "gates"  # the text that tells the agent what to do with the outcome

    def call(self, agent: str) -> str:
        """The command line, up to the user's words."""
        return f"ecc {self.name.replace('-', ' ', 1)}" + (f" --agent {agent}" if self.takes_agent else "")


SLASH_COMMANDS = (
    SlashCommand(
        "orch-add-feature",
        "Add a feature, test first, with your approval of the plan and of the commits",
        "add implement create introduce support integrate new",
    ),
    SlashCommand(
        "orch-build-mvp",
        "Scaffold and build the smallest usable version of a product, behind two gates",
        "build scaffold bootstrap prototype greenfield scratch",
    ),
    SlashCommand(
        "orch-change-feature",
        "Change how an existing feature behaves, its tests first, behind two gates",
        "change modify update switch replace migrate adjust upgrade",
    ),
    SlashCommand(
        "orch-fix-defect",
        "Reproduce a defect with a failing test and then fix it, behind two gates",
        "fix bug repair debug crash broken error regression fail wrong flaky",
    ),
    SlashCommand(
        "orch-refine-code",
        "Refactor code while its tests stay green, behind two gates",
        "refine refactor simplify clean cleanup tidy rename extract dead duplicate",
    ),
    SlashCommand(
        "orch-review",
        "Review the uncommitted work, a branch or a range, and edit nothing",
        "review audit inspect diff pr",
        argument="[BRANCH|RANGE]",
    ),
    SlashCommand(
        "multi-plan",
        "Split an objective into an editable plan for parallel agents",
        "plan split decompose parallel subtask breakdown",
        argument="OBJECTIVE",
    ),
    SlashCommand("multi-execute", "Run a plan file on parallel agents", "execute", argument="PLAN", takes_agent=False),
    SlashCommand(
        "multi-backend",
        "Plan backend work for parallel agents, then run and merge it once you approve",
        "backend api endpoint database server microservice",
        argument="OBJECTIVE",
    ),
    SlashCommand(
        "multi-frontend",
        "Plan frontend work for parallel agents, then run and merge it once you approve",
        "frontend ui page component css layout",
        argument="OBJECTIVE",
    ),
    SlashCommand(
        "multi-workflow",
        "Plan work across the stack for parallel agents, then run and merge it once you approve",
        "fullstack stack frontend backend",
        argument="OBJECTIVE",
    ),
    SlashCommand(
        "pm2",
        "Write the PM2 commands that run your services",
        "start service process daemon port",
        takes_agent=False,
        afterwards="output",
    ),
    *(
        SlashCommand(
            f"epic-{verb}", description, "epic", argument="ISSUE", takes_agent=verb == "run", afterwards="epic"
        )
        for verb, description in {
            "claim": "Claim a GitHub epic, so that nobody else works on it",
            "decompose": "Turn a GitHub epic's checklist and sub-issues into work items",
            "run": "Run a GitHub epic's tasks on parallel agents, once you approve the plan",
            "validate": "Check a GitHub epic's tasks, dependencies and combined work",
            "review": "Record your review of a GitHub epic",
            "publish": "Post the result of a GitHub epic that is validated and approved",
            "sync": "Bring GitHub's epics and the local record into step",
            "unblock": "Make a blocked GitHub epic ready, once its dependencies are closed",
            "release": "Give a GitHub epic back",
        }.items()
    ),
)
