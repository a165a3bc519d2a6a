"""A worker's queue of messages. Its record holds their order; their text stays in private files, out of the store."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from ecc_orch.rules.offers import refusal
from ecc_orch.worker_files import WorkerFiles
from ecc_state import workers
from ecc_state.errors import EccError
from ecc_state.files import write_atomically
from ecc_state.home import private_dir
from ecc_state.records import Message, Worker
from ecc_state.store import Store

MAX_BYTES = 100_000
MAX_QUEUED = 100


def text_file(worker: Worker, message: Message) -> Path:
    return WorkerFiles(worker.uid).folder / "messages" / message.id


def too_long() -> EccError:
    return EccError(f"the message is over the limit of {MAX_BYTES} bytes", "put it in a file, and send the path")


def checked(text: str) -> str:
    text = re.sub(r"\r\n?", "\n", text).strip("\n")
    if not text.strip():
        raise EccError("the message is empty")
    if len(text.encode()) > MAX_BYTES:
        raise too_long()
    if re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text):
        raise EccError(
            "the message holds control characters, which would act as keys", "use `ecc attach` to press keys"
        )
    return text


def send(store: Store, chosen: list[Worker], text: str, message_id: str | None = None) -> None:
    """To all of them, or to none."""
    text = checked(text)
    with store.transaction():
        for worker in (workers.get(store, worker.uid) for worker in chosen):
            if refused := refusal(worker, "send"):
                raise refused
            if len(worker.inbox) >= MAX_QUEUED:
                raise EccError(f"cannot send to {worker.id}: {MAX_QUEUED} messages are waiting already")
            inbox = (*worker.inbox, new(worker, text, message_id))
            workers.change(store, worker.uid, "message-queued", {"inbox": inbox})


def new(worker: Worker, text: str, message_id: str | None = None) -> Message:
    message = Message(message_id or os.urandom(6).hex())
    private_dir("workers", worker.uid, "messages")
    write_atomically(text_file(worker, message), text, durable=True)
    return message


def hand_over(worker: Worker, ids: Collection[str], *, in_prompt: bool = False) -> None:
    """Note that these are on their way to this attempt, so that a repeat of the delivery does not double them."""
    with Store.open() as store, store.transaction():
        inbox = workers.get(store, worker.uid).inbox
        marked = tuple(
            Message(message.id, worker.attempt, in_prompt) if message.id in ids else message for message in inbox
        )
        workers.change(store, worker.uid, None, {"inbox": marked})


def as_prompt(worker: Worker) -> str:
    """For an attempt that is starting: as many of the waiting messages as fit in its prompt."""
    taken: dict[str, str] = {}
    for message in [message for message in worker.inbox if message.attempt == worker.attempt] or worker.inbox:
        text = text_file(worker, message).read_text()
        if taken and sum(len(part.encode()) for part in (*taken.values(), text)) > MAX_BYTES:
            break
        taken[message.id] = text
    if taken:
        hand_over(worker, taken, in_prompt=True)
    return "\n\n".join(taken.values())
