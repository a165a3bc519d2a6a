"""Transcripts and OpenCode stores, laid out as the agents lay them out."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from ecc_state.records import Tokens

SAMPLES = Path(__file__).parents[1] / "samples/usage"
AT = "2026-06-01T10:00:00.000Z"
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS session (id text PRIMARY KEY, parent_id text, time_created integer);
CREATE TABLE IF NOT EXISTS message (id text PRIMARY KEY, session_id text, time_updated integer, data text);
CREATE TABLE IF NOT EXISTS part (id text PRIMARY KEY, message_id, session_id, time_updated integer, data text);
"""


def append(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def summed(result):
    kinds = Tokens.__struct_fields__
    return Tokens(*(sum(getattr(tokens, kind) for tokens in result.tokens.values()) for kind in kinds))


def reply(message_id, input=0, output=0, model="claude-sonnet-4-5", content=(), **usage):
    usage |= {"input_tokens": input, "output_tokens": output}
    message = {"id": message_id, "model": model, "usage": usage, "content": content}
    return {"type": "assistant", "timestamp": AT, "message": message}


def export(name):
    return json.loads((SAMPLES / f"opencode/{name}.export.json").read_text())


def opencode_database(folder, *exports):
    with closing(sqlite3.connect(folder / "opencode.db")) as database, database:
        database.executescript(_SCHEMA)
        for each in exports:
            session = each["info"]
            row = (session["id"], session.get("parentID"), session["time"]["created"])
            database.execute("REPLACE INTO session VALUES (?, ?, ?)", row)
            for message in each["messages"]:
                info = message["info"]
                rest = (session["id"], max(info["time"].values()))
                database.execute("REPLACE INTO message VALUES (?, ?, ?, ?)", (info["id"], *rest, json.dumps(info)))
                parts = [(part["id"], info["id"], *rest, json.dumps(part)) for part in message["parts"]]
                database.executemany("REPLACE INTO part VALUES (?, ?, ?, ?, ?)", parts)
    return folder / "opencode.db"


def opencode_files(folder, *exports):
    storage = folder / "storage"
    for each in exports:
        session = each["info"]
        append(storage / f"session/{session['projectID']}/{session['id']}.json", session)
        for message in each["messages"]:
            info = message["info"]
            append(storage / f"message/{session['id']}/{info['id']}.json", info)
            for part in message["parts"]:
                append(storage / f"part/{info['id']}/{part['id']}.json", part)
    return storage
