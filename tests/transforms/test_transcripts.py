"""Which files an audit takes for transcripts, and what it keeps and says of them."""

import gzip
import json
import time

import pytest
from harness_records import (
    CODEX,
    GEMINI,
    PI,
    WORN,
    claude,
    codex_turn,
    gptme,
    grok,
    pi,
)
from session_audit.config import times
from support import DAY, HOUR, T0, cohort, jsonl, nonzero


def test_a_summary_that_was_half_written_is_read_again_and_resolves_the_orphan(site):
    chunks = grok("user_message_chunk", content={"text": WORN}), grok("agent_message_chunk")
    site.append("transcripts/y/updates.jsonl", jsonl(*chunks), T0)
    summary = site.append("transcripts/y/summary.json", b"")
    time.sleep(0.05)
    assert [each["state"] for each in site.run()["findings"]] == ["open"]
    summary.write_bytes(rb'{"session_kind":"subagent","info":{"cwd":"/caf\udce9"}}')
    assert [each["state"] for each in site.run()["findings"]] == ["resolved"]


def test_a_summary_that_is_replaced_while_its_log_grows_is_read_again(site):
    chunks = grok("user_message_chunk", content={"text": WORN}), grok("agent_message_chunk")
    log = site.append("transcripts/y/updates.jsonl", jsonl(*chunks), T0)
    summary = site.append("transcripts/y/summary.json", b'{"info":{"cwd":"/repo"}}')
    assert nonzero(site.run()["lanes"]) == {"wrapper": 1}
    summary.write_bytes(b'{"info":{"cwd":"/repo"},"session_kind":"subagent"}')
    site.append(log, jsonl(chunks[1]), T0)
    assert nonzero(site.run()["lanes"]) == {"child": 1}


def test_a_transcript_in_the_wrong_format_names_the_cause(site):
    _, path = site.wrapper_run()
    path.write_bytes(path.read_text().encode("utf-16"))
    assert "In transcripts, 1 line: the file is UTF-16" in site.call("run", "--direct").stdout
    assert "UTF-16" in site.call("findings", exits=1).stdout


def test_a_one_line_array_names_the_cause_at_once(site):
    site.append("transcripts/a.jsonl", b"[" + jsonl(claude(WORN))[:-1] + b"]")
    assert "In transcripts, 1 line: a JSON array" in site.call("run", "--direct").stdout


def test_an_unfinished_last_line_is_read_once_its_writer_has_gone(site, monkeypatch):
    call = jsonl(site.write_call("/repo/notes/a.md", T0))[:-1]
    site.append("transcripts/a.jsonl", jsonl(claude("Hi")) + call[: call.index(b'"content":') + 10] + call, T0)
    site.append("transcripts/b.jsonl", jsonl(claude("Hm", isMeta=True), claude(WORN))[:-20], T0)
    site.sweep(start=T0 + HOUR, at=T0 + HOUR, verdict="refuse", mtime=T0, repo="/repo")
    time.sleep(0.05)  # a file that has only just changed is read again anyway
    for hours, damaged, others, reason in ((1.5, 0, 0, "no_prompt"), (2.5, 2, 1, "damaged")):
        monkeypatch.setattr(times, "now", lambda hours=hours: T0 + hours * HOUR)
        report = site.run(T0 + hours * HOUR)
        assert (report["damaged_transcript_lines"], report["unknown_by_reason"]) == (damaged, {reason: 1})
        assert cohort(report)["refused_paths"][0]["written_by"]["other"] == others
    site.append("transcripts/b.jsonl", jsonl(claude(WORN))[-20:], T0)
    assert site.run(T0 + 3 * HOUR)["damaged_transcript_lines"] == 1


def test_a_packed_document_reads_as_the_plain_one(site):
    document = json.dumps(GEMINI | {"messages": [{"type": "user", "content": WORN}]}, indent=2, default=str)
    site.append("transcripts/session.json.gz", gzip.compress(document.encode()))
    assert nonzero(site.run()["lanes"]) == {"wrapper": 1}


@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize("folder", ["transcripts", "elsewhere"])
def test_a_summary_that_comes_after_its_log_is_read(site, folder, grows):
    chunks = grok("user_message_chunk", content={"text": WORN}), grok("agent_message_chunk")
    log = site.append(f"{folder}/y/updates.jsonl", jsonl(*chunks), T0)
    site.append(f"{folder}/y/chat_history.jsonl", b"{}\n", T0)
    site.record("ffff", log.parent)
    time.sleep(0.05)  # a file that has only just changed is read again anyway
    assert site.run()["lanes"]["wrapper"] == 1
    site.append(f"{folder}/y/summary.json", b'{"session_kind":"subagent"}')
    if grows:
        site.append(log, jsonl(chunks[1]), T0)
    assert nonzero(site.run()["lanes"]) == {"child": 1}


def test_groks_side_files_are_passed_over_before_its_summary_comes(site):
    folder = f"transcripts/{site.uuid()}"
    site.append(f"{folder}/updates.jsonl", jsonl(grok("user_message_chunk", content={"text": "Hi"})), T0)
    site.append(f"{folder}/events.jsonl", b"{}\n", T0)
    assert nonzero(site.run()["lanes"]) == {"interactive": 1}
    site.append(f"{folder}/summary.json", b"{}")
    assert nonzero(site.run()["lanes"]) == {"interactive": 1}


def test_side_files_are_not_transcripts(site):
    human, turn = jsonl(claude("Hi")), jsonl(gptme("user", "Hi"))
    for name, content in {
        "claude/a.jsonl": human, "claude/a.jsonl.zst": human, "claude/a.jsonl.bak": human, "claude/a.meta.json": b"{}",
        "claude/sessions-index.json": b"{}", "claude/a/tool-results/out.txt": human, "claude/history.jsonl": b"{}\n",
        "claude/old/history.jsonl.gz": gzip.compress(b"{}\n"),
        "gptme/x/conversation.jsonl": turn, "gptme/x/events.jsonl": b"{}\n", "gptme/x/branches/old.jsonl": turn,
        "grok/y/updates.jsonl": jsonl(grok("user_message_chunk", content={"text": "Hi"})),
        "grok/y/summary.json": b'{"session_kind":"subagent"}', "grok/y/chat_history.jsonl": b"{}\n",
        "other/packed.jsonl.gz": gzip.compress(jsonl(PI, pi("user", "Hi"))), "other/novel.jsonl": b'{"speaker":"me"}\n',
    }.items():  # fmt: skip
        site.append(f"transcripts/{name}", content, T0)
    report = site.run()
    assert report["lanes"] == {"wrapper": 0, "interactive": 3, "child": 1, "unknown": 1}
    assert report["unknown_by_reason"] == {"unrecognised": 1}


def test_windows_follow_event_time_not_folders(site):
    site.append("transcripts/2026/03/03/rollout.jsonl", jsonl(CODEX, *codex_turn("Hi")), T0 + 9 * DAY)
    assert site.run(T0 + HOUR, since=T0)["lanes"]["interactive"] == 1
    assert site.run(T0 + 10 * DAY, since=T0 + HOUR)["lanes"]["interactive"] == 0


def test_no_transcript_text_is_kept(site):
    path = site.claude("SECRET prompt", site.tool_result("SECRET result"), site.write_call("/repo/a.md", T0))
    site.append(path, b'{"is_error": "SECRET cut off\n', T0)
    done = site.call("run", "--direct")
    assert site.run()["damaged_transcript_lines"] == 1
    kept = [file.read_bytes() for file in site.data.rglob("*") if file.is_file()]
    assert not any(b"SECRET" in content for content in [*kept, (done.stdout + done.stderr).encode()])
