"""Made-up records of each harness, and a way to read them with no store."""

from session_audit.transforms.ingest.reader import FileState, Reader
from session_audit.transforms.ingest.transcripts import Transcript, new_facts
from support import T0, jsonl, marker

ID, PARENT = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"
WORN = marker("33333333-3333-4333-8333-333333333333", "ab12") + "\nWork."


def claude(content, kind="user", **fields):
    return {"type": kind, "sessionId": ID, "timestamp": T0, "cwd": "/repo", "message": {"content": content}} | fields


def codex(kind, **payload):
    return {"timestamp": T0, "type": kind, "payload": payload}


def codex_item(text):
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def codex_turn(text):
    return [codex("response_item", **codex_item(text)), codex("event_msg", type="user_message", message=text)]


def gptme(role, content):
    return {"role": role, "content": content, "timestamp": "2026-03-02T10:00:00"}


def pi(role, content, **fields):
    return {"type": "message", "timestamp": T0, "message": {"role": role, "content": content, **fields}}


def grok(kind, **update):
    params = {
        "sessionId": ID,
        "_meta": {"agentTimestampMs": 1772445600000},
        "update": {"sessionUpdate": kind, **update},
    }
    return {"method": "session/update", "params": params}


CODEX = codex("session_meta", id=ID, cwd="/repo", source="cli")
PI = {"type": "session", "id": ID, "timestamp": T0, "cwd": "/repo"}
COPILOT = {"type": "session.start", "data": {"sessionId": ID}}
GEMINI = {"sessionId": ID, "projectHash": "p", "startTime": T0}
ANSWER = claude("Done.", "assistant")


def read(folder, records):
    path = folder / "t.jsonl"
    path.write_bytes(b"".join(each if isinstance(each, bytes) else jsonl(each) for each in records))
    with Reader(str(path), FileState(1, "transcript", str(path), 0, 0)) as reader:
        return Transcript(str(path), T0.tzinfo, new_facts(reader)).read(reader, grace_hours=2)
