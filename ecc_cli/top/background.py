"""Keeping slow work, and its failures, away from the screen."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, TypeVar

from textual.app import App

from ecc_state.errors import EccError, explain

T = TypeVar("T")


def attempt(work: Callable[[], T]) -> T | EccError:
    try:
        return work()
    except (EccError, OSError) as error:
        return explain(error)
    except Exception as error:  # noqa: BLE001 - a thread that died would leave a screen that only looks live
        return EccError(f"unexpected {type(error).__name__}: {error}", "this is a bug in ecc; please report it")


def in_thread(work: Callable[[], object]) -> threading.Thread:
    """Not one of Textual's workers, for which quitting would wait, as long as a merge's check may take."""
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def on_screen(app: App[Any], show: Callable[..., object], *arguments: object) -> None:
    """From a thread. It waits its turn, so nothing piles up while the terminal is lent to tmux."""
    with suppress(RuntimeError, CancelledError):  # the app has ended
        app.call_from_thread(show, *arguments)


def fetch(app: App[Any], work: Callable[[], T], show: Callable[[T | EccError], object]) -> threading.Thread:
    return in_thread(lambda: on_screen(app, show, attempt(work)))
