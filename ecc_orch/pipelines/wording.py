"""The prompt for a pipeline's present step."""

from ecc_orch.output_log import tail_of
from ecc_orch.pipelines.results import SHAPES
from ecc_orch.prompts import prompt
from ecc_orch.rules.pipeline_kinds import KINDS
from ecc_orch.worker_files import WorkerFiles
from ecc_state.pipelines import Pipeline, Stage
from ecc_state.records import Worker
from ecc_state.text import shorten

_AS_AGENTS_KNOW_IT: dict[Stage, str] = {"split": "plan", "scaffold": "implement", "fix": "implement"}
_PART_LENGTH = 4000


def step_name(pipeline: Pipeline) -> str:
    """The value of `ECC_STEP`."""
    return _AS_AGENTS_KNOW_IT.get(pipeline.stage, pipeline.stage)


def step_prompt(worker: Worker, pipeline: Pipeline) -> str:
    task = pipeline.tasks[pipeline.task_index] if pipeline.task_index < len(pipeline.tasks) else None
    change = f"{pipeline.reviewed_from or worker.base} {pipeline.tree or worker.base}"
    return prompt(
        "pipeline/frame",
        description=WorkerFiles(worker.uid).task(worker.spec.task),
        guidance=KINDS[pipeline.kind].guidance,
        context="".join(
            f"\n{title}\n{shorten(text, _PART_LENGTH)}\n" for title, text in _context(worker, pipeline) if text
        ),
        step=prompt(
            f"pipeline/{pipeline.stage}",
            task=task and shorten(f"{task.title}\n{task.detail}".strip(), _PART_LENGTH),
            change=change,
        ),
        hand_in=_hand_in(worker, pipeline.stage),
    ).replace("\0", "")


def _context(worker: Worker, pipeline: Pipeline) -> list[tuple[str, str | None]]:
    check_failed = pipeline.complaint.startswith("the check") and pipeline.stage != "test"
    return [
        ("The check:", worker.spec.check or pipeline.proposed_check),
        ("What the research found:", pipeline.notes),
        ("The plan:", "\n".join(f"{number}. {task.title}" for number, task in enumerate(pipeline.tasks, 1))),
        ("What is asked of you now:", pipeline.instruction),
        ("The last try at this step did not count, because", pipeline.complaint),
        (
            "The end of the check's output:",
            tail_of(WorkerFiles(worker.uid).check_log)[-_PART_LENGTH:] if check_failed else None,
        ),
    ]


def _hand_in(worker: Worker, stage: Stage) -> str:
    if not worker.spec.adapter:
        shape = SHAPES.get(stage, '{"summary": "..."}')
        return f"End by writing JSON like this to the file named in ECC_RESULT_FILE: {shape}"
    if stage not in SHAPES:
        return "End by running: ecc report --summary 'what you did or found'"
    command = f"ecc report --summary 'one line' --result '{SHAPES[stage]}'"
    return f"End by running this, on one line, with no apostrophe inside the quotes: {command}"
