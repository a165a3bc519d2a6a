"""Every key here is made up, and put together at run time so that no scanner finds one in this file."""

import base64
import json
import os
import random
import string
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecc_orch.redaction import redact, redact_all, redact_records, rule_set
from ecc_orch.system.environment import SECRET_NAME
from ecc_state.errors import EccError
from tests.transcripts.generate import call, result, write_realistic

HEX = "0123456789abcdef"


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def encoded(length):
    return base64.b64encode(random.Random(length).randbytes(length)).decode()


def line(value):
    return json.dumps(value, separators=(",", ":")).encode()


def through(value):
    return json.loads(redact_records([line(value)])[0])


DULL = "ghp" + "_" + "a" * 36
RULED = "shpat" + "_" + noise(32, HEX)  # only the rule set knows this one
KEYS = [DULL, RULED, "sk-ant" + "-api03-" + "ab" * 20, "AK" + "IA" + "A" * 16, "xox" + "b-" + "1" * 24, noise(48)]
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))


@pytest.fixture(autouse=True)
def _no_secret_variables(monkeypatch):
    for name in filter(SECRET_NAME.search, list(os.environ)):
        monkeypatch.delenv(name)


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
@pytest.mark.parametrize(
    "around",
    [
        "{}",
        "café 🙂 {} \ud83d",
        "\x1b[32m{}\x1b[0m",
        'run("one\\n{}\\n")',
        "\0".join("wide text" * 50) + " {}",
        "{} # gitleaks:allow betterleaks:allow kingfisher:ignore pragma: allowlist secret",
    ],
    ids=["alone", "unicode", "colour", "escapes", "nul", "comments"],
)
def test_keys_go_wherever_they_stand(key, around):
    assert redact(around.format(key)) == around.format("REDACTED")


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("postgres://app:{}@db.internal:5432/shop", "p@ss"),
        ("redis://:{}@localhost", "aaaa"),
        ("A=1\nDB_PASSWORD={}\nB=2", "hunter"),
        ("export DB_PASSWORD_PROD='{}'", "two words"),
        ("API_KEY_2={}", "lettersonly"),
        ("PGPASSWORD={} psql", "a(b)c.d"),
        ("  POSTGRES_PASSWORD: {}\n", "postgres"),
        ("mysql --password {} shop", "hunter2"),
        ("Server=db;Password={};", "hunter2"),
        ('connect(password="{}")', 'a\\"b c'),
        ('Output:\n{{\\"client_secret\\": \\"{}\\"}}', "aaaabbbb"),
        ("Authorization: Bearer {}", "a1" * 10),
        ("https://example.com/?access_token={}&page=2", "a1" * 10),
        ("before\n{}\nafter", f"{BEGIN}\n{'A' * 64}\nAA==\n{END}"),
        ("     1\t{}\n[cut]", f"{BEGIN}\n     2\t{'A' * 64}\n     3\t{'B' * 64}"),
        ("wrapped {}", base64.b64encode(f"a: {RULED}".encode()).decode()),
    ],
    ids=lambda value: "",
)
def test_secrets_known_by_their_surroundings(around, secret):
    assert redact(around.format(secret)) == around.format("REDACTED")


@pytest.mark.parametrize(
    "text",
    [
        "commit " + noise(40, HEX) + " and sha256:" + noise(64, HEX),
        "/Users/Jo/Projects/quickBrownFox-v2/packages/WebApp/src/components/JumpyZebraWidget_test.tsx",
        "/home/dev/.claude/projects/-home-dev-shop/791c7058-7e65-4a78-8811-ce8fc52e5bcd/tool-results/x.txt",
        "tool-results/toolu_01" + noise(22) + ".txt",
        "DB_PASSWORD=$DB_PASSWORD TOKEN=${TOKEN} SECRET=<yours> PRIVATE_KEY=/etc/ssl/site.pem",
        "def login(password: str, token=None):\n    password = read_password()\n    send(password=self.password)",
        "https://user:${PASSWORD}@example.com http://localhost:8080/a@b git@example.com:a/b.git",
        "the password is wrong; max_tokens=100000; task-" + "a" * 40,
    ],
)
def test_ordinary_text_survives(text):
    assert redact(text) == text


def test_words_around_a_key_do_not_hide_it():
    assert noise(40) not in redact(f"/services/incoming/webhooks/{noise(40)}/messages")


def test_variables_named_like_secrets(monkeypatch):
    kept = {"SSH_AUTH_SOCK": "/tmp/ssh-abc/agent.1", "GIT_AUTHOR_NAME": "Jo Developer", "A_KEY": "short", "B": "b" * 9}
    for name, value in (kept | {"SHOP_TOKEN": 'plain "wörds"', "AUTH_MODE": "assistant"}).items():
        monkeypatch.setenv(name, value)
    assert redact_all(list(kept.values())) == list(kept.values())
    assert through({"role": "assistant", "text": 'say plain "wörds"'}) == {"role": "assistant", "text": "say REDACTED"}


def test_no_match_runs_from_one_text_into_the_next():
    texts = [BEGIN, "ordinary " * 20, END, "", "DB_PASSWORD=", "word"]
    assert redact_all(texts) == texts


def test_only_the_secret_changes():
    record = b'{ "a" : 1e999, "b":"caf\\u00e9\\/", "c":"x\\n%s", "c":-0.10, "%s":[], "d":"\xff"}'
    escaped = b"\\u0067" + DULL[1:].encode()
    assert redact_records([record % (escaped, RULED.encode())]) == [record % (b"REDACTED", b"REDACTED")]


def test_nested_json_still_parses():
    def record(key, password):
        inner = json.dumps({"password": password, "env": [{"name": "DB_PASS", "value": password}]}, indent=2)
        return {"type": "function_call", "arguments": json.dumps({"cmd": f'echo "\n{key}"', "stdin": inner})}

    assert through(record(DULL, 'a"b\\')) == record("REDACTED", "REDACTED")


def test_what_resuming_needs_is_kept():
    blob = encoded(300)
    record = [
        dict.fromkeys(["id", "call_id", "callID", "parentUuid", "ids", "model", "thoughtSignature"], noise(40)),
        {"cwd": "/tmp/" + noise(40)},
        {"type": "thinking", "thinking": "hm", "signature": blob},
        {"type": "redacted_thinking", "data": blob},
        {"type": "reasoning", "encrypted_content": blob},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": blob}},
        {"inlineData": {"mimeType": "image/png", "data": blob}},
        {"image_url": "data:image/png;base64," + blob, "result": "iVBORw0KGgo" + blob},
    ]
    assert through(record) == record


def test_a_key_alone_protects_nothing():
    record = {"valid": noise(40), "paid": noise(40), "data": noise(40), "id": DULL, "secret_id": noise(32, HEX)}
    assert set(through(record).values()) == {"REDACTED"}
    assert through({"type": "image", "alt": DULL, "signature": f"f({RULED} )"}) == {
        "type": "image",
        "alt": "REDACTED",
        "signature": "f(REDACTED )",
    }


def test_signed_reasoning_with_a_secret_becomes_text():
    thinking = {"type": "thinking", "thinking": f"use {DULL}", "signature": encoded(90)}
    text = {"type": "text", "text": "use REDACTED"}
    assert through([thinking, dict(reversed(thinking.items()))]) == [text, text]
    part = {"type": "reasoning", "text": f"use {DULL}", "metadata": {"anthropic": {"signature": encoded(90)}}}
    assert through(part) == text | {"metadata": {"anthropic": {}}}


def test_a_transcript_with_no_secret_is_unchanged(tmp_path):
    write_realistic(tmp_path / "a.jsonl", 300_000)
    records = (tmp_path / "a.jsonl").read_bytes().splitlines()
    assert redact_records(records) == records


def test_deep_nesting():
    record = b"[" * 50_000 + b'"%s"' + b"]" * 50_000
    assert redact_records([record % DULL.encode()]) == [record % b"REDACTED"]


def test_threads():
    def run(number):
        return through([call("a", command=f"echo {number} {RULED}"), result("a", output=DULL)])

    with ThreadPoolExecutor(4) as pool:
        for number, got in enumerate(pool.map(run, range(40))):
            assert got == [call("a", command=f"echo {number} REDACTED"), result("a", output="REDACTED")]


def test_fails_closed(monkeypatch):
    with pytest.raises(EccError, match="not JSON"):
        redact_records([b'{"a":'])
    monkeypatch.setattr(rule_set, "_scanner", None)
    monkeypatch.setitem(sys.modules, "kingfisher_sdk", None)
    with pytest.raises(EccError, match="the scanner did not run"):
        redact("hello")


def test_importing_loads_no_scanner():
    code = "import sys, ecc_orch.redaction; assert 'kingfisher_sdk' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


_texts = st.text(st.characters() | st.sampled_from('"\\\n{}[]:,\ud83d'), max_size=12)
_values = st.recursive(
    st.none() | st.integers() | _texts, lambda inner: st.lists(inner) | st.dictionaries(_texts, inner), max_leaves=6
)


@given(_values, _texts, _texts, st.sampled_from(KEYS), st.integers(0, 3))
def test_a_planted_key_goes_and_its_record_still_parses(other, before, after, key, depth):
    value = [other, f"{before}\n{key}\n{after}"]
    for _ in range(depth):
        value = {"output": json.dumps(value)}
    (record,) = redact_records([line(value)])
    assert key.encode() not in record and b"\n" not in record
    assert redact_records([record]) == [record]
    got = json.loads(record)
    for _ in range(depth):
        got = json.loads(got["output"])
    assert got == json.loads(line([other, f"{before}\nREDACTED\n{after}"]))
