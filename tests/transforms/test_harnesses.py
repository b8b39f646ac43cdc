"""One table of cases for each harness, and the public recordings where they are at hand."""

import gzip
import json
import time

import pytest
from session_audit.config.times import to_micros
from session_audit.transforms.ingest.harnesses import ADAPTERS
from session_audit.transforms.ingest.reader import FileState, Reader
from session_audit.transforms.ingest.transcripts import Transcript, new_facts
from support import DAY, HOUR, MINUTE, ROOT, T0, cli, cohort, findings, jsonl, marker, nonzero

SHARED = ROOT.parent / "shared"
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

# Records, then the lane or the reason for `unknown`, then the line of the first real user turn.
LANES = {
    "claude-code": [
        ([{"type": "summary", "leafUuid": "u"}] * 3000 + [claude(WORN)], "wrapper", 3001),
        (
            [claude([{"type": "text", "text": "<ide_selection>x</ide_selection>"}, {"type": "text", "text": WORN}])],
            "wrapper",
            1,
        ),
        ([claude(WORN, isMeta=True), claude(WORN, isSidechain=True), claude("Hello"), claude(WORN)], "interactive", 3),
        (
            [claude(f"<system-reminder>\n{WORN}</system-reminder>"), claude("<bash-input>ls"), claude("Hi")],
            "interactive",
            3,
        ),
        ([claude("<command-name>/model</command-name>"), claude("<local-command-stdout>"), claude(WORN)], "wrapper", 3),
        ([claude("<command-name>/goal</command-name>"), ANSWER, claude(WORN)], "interactive", 1),
        ([claude(WORN, isSidechain=True)], "child", None),
        ([claude(WORN, forkedFrom={"sessionId": PARENT})], "child", 1),
        ([claude(f"What is {WORN}")], "doubtful_marker", 1),
        ([claude("Hello", entrypoint="sdk-cli")], "headless", 1),
        ([claude("Implement the following plan:\n")], "handoff", 1),
        ([ANSWER], "no_prompt", None),
        ([b'{"type":"user","mess\n', claude("Hello")], "damaged", 2),
        ([b'{"type":"user","mess', claude("Hello")], "damaged", 1),
        ([b"junk\n", claude(WORN)], "wrapper", 2),
        ([claude("Hello \ud83d"), b'junk\n{"type":"user","x":"\xff"}\n'], "interactive", 1),
        ([claude(WORN + "\ud83d\u2028")], "wrapper", 1),
        (
            [{"type": "system", "session_id": ID}, {"type": "user", "session_id": ID, "message": {"content": WORN}}],
            "no_prompt",
            None,
        ),
    ],
    "codex": [
        (
            [CODEX, codex("response_item", **codex_item("Text of a new kind\n" + WORN)), *codex_turn("Hi")],
            "interactive",
            3,
        ),
        (
            [
                CODEX,
                codex("response_item", **codex_item("# AGENTS.md instructions" + "x" * 999_999)),
                *codex_turn(WORN),
            ],
            "wrapper",
            3,
        ),
        (
            [
                CODEX,
                codex_turn(WORN)[0],
                codex("event_msg", type="item_completed", item={"type": "UserMessage", "content": [{"text": WORN}]}),
            ],
            "wrapper",
            2,
        ),
        (
            [{"id": ID, "timestamp": T0, "instructions": ""}, codex_item("<user_instructions>"), codex_item(WORN)],
            "wrapper",
            3,
        ),
        (
            [codex("session_meta", id=ID, forked_from_id=PARENT), codex("session_meta", id=PARENT), *codex_turn(WORN)],
            "child",
            3,
        ),
        ([codex("session_meta", id=ID, source={"subagent": "review"})], "child", None),
        ([codex("session_meta", id=ID, source="exec"), *codex_turn("Hi")], "headless", 2),
        ([{"type": "thread.started", "thread_id": ID}], "no_prompt", None),
    ],
    "gptme": [
        ([gptme("system", WORN), gptme("user", "<system>Go on"), gptme("user", "Hi")], "interactive", 3),
        ([gptme("user", f"Read this\n\n```stdin\n{WORN}\n```")], "doubtful_marker", 1),
        ([gptme("system", "Be brief"), gptme("user", WORN)], "wrapper", 2),
    ],
    "pi": [
        ([PI, pi("toolResult", WORN), pi("user", "Hi")], "interactive", 3),
        ([PI | {"parentSession": f"/s/t_{PARENT}.jsonl"}, pi("user", WORN)], "child", 2),
        ([PI, {"type": "agent_start"}, pi("user", "Hi") | {"type": "message_start"}], "headless", 3),
    ],
    "grok-build": [
        (
            [
                grok("user_message_chunk", content={"text": "x"}, _meta={"hostTurn": True}),
                *(grok("user_message_chunk", content={"text": part}) for part in (WORN[:20], WORN[20:])),
            ],
            "wrapper",
            2,
        ),
        (
            [{"type": "thought", "data": WORN}, {"type": "end", "stopReason": "done", "sessionId": ID}],
            "no_prompt",
            None,
        ),
    ],
    "copilot": [
        (
            [
                COPILOT,
                {"type": "user.message", "agentId": "a", "data": {"content": WORN}},
                {"type": "user.message", "data": {"content": "Hi", "transformedContent": WORN}},
            ],
            "interactive",
            3,
        ),
    ],
    "gemini": [
        (
            [
                GEMINI,
                {"$set": {"sessionId": PARENT}},
                {"type": "user", "content": "/help"},
                {"type": "user", "content": [{"text": WORN}]},
            ],
            "wrapper",
            4,
        ),
        ([GEMINI | {"kind": "subagent"}, {"type": "user", "content": WORN}], "child", 2),
        (
            [
                json.dumps(
                    GEMINI | {"startTime": "", "messages": [{"type": "user", "content": WORN}]}, indent=2
                ).encode()
            ],
            "wrapper",
            1,
        ),
    ],
}

PATCH = "*** Begin Patch\n*** Add File: a.md\n+x\n*** End Patch"
# Each writes /repo/a.md at T0, and fails to write b.md.
WRITES = {
    "claude-code": [
        claude(
            [
                {"type": "tool_use", "id": name, "name": tool, "input": {"file_path": f"/repo/{name}"}}
                for name, tool in (("a.md", "Edit"), ("b.md", "Write"), ("c.md", "Read"))
            ],
            "assistant",
        ),
        claude([{"type": "tool_result", "tool_use_id": "b.md", "is_error": True}]),
    ],
    "codex": [
        CODEX,
        codex("response_item", type="custom_tool_call", name="apply_patch", call_id="1", input=PATCH),
        codex(
            "response_item",
            type="custom_tool_call",
            name="apply_patch",
            call_id="2",
            input=PATCH.replace("a.md", "b.md"),
        ),
        codex("event_msg", type="patch_apply_end", call_id="2", success=False, changes={"/repo/b.md": {}}),
        *(
            codex("response_item", type="custom_tool_call", name="apply_patch", call_id=call, input=PATCH)
            for call in "345"
        ),
        codex("event_msg", type="patch_apply_end", call_id="3", success=False),
        codex("response_item", type="custom_tool_call_output", call_id="4", output=[{"text": "execution error: no"}]),
        codex("response_item", type="custom_tool_call_output", call_id="5", output={"content": "", "success": False}),
    ],
    "gptme": [
        gptme("assistant", "````save /repo/a.md\n```save c.md\n```\n````\n```patch /repo/b.md\nx\n```"),
        gptme("system", "Saved to /repo/a.md"),
        gptme("system", "Error during execution: no match"),
        gptme("user", "```save /repo/d.md\n```"),
        gptme("assistant", "<think>\n```save /repo/e.md\n```\n</think>\n```tmux\n```\n```save /repo/f.md\n```"),
        gptme("system", "Running"),
        gptme("system", "<system_warning>Token usage: 9%</system_warning>"),
        gptme("system", "Save aborted"),
        gptme("assistant", "```save /repo/g.md\n```\n```save /repo/h.md\n```"),
        gptme("system", "Declined by user"),
    ],
    "pi": [
        PI,
        pi(
            "assistant",
            [
                {"type": "toolCall", "id": name, "name": "edit", "arguments": {"path": name}}
                for name in ("x/../a.md", "b.md")
            ],
        ),
        pi("toolResult", [], toolCallId="b.md", toolName="edit", isError=True),
        pi(
            "assistant",
            [{"type": "toolCall", "id": "c", "name": "write", "arguments": {"path": "c.md"}}],
            stopReason="aborted",
        ),
    ],
    "grok-build": [
        *(
            grok(
                "tool_call",
                toolCallId=name,
                rawInput={"file_path": f"/repo/{name}"},
                _meta={"x.ai/tool": {"name": "search_replace"}},
            )
            for name in ("a.md", "b.md")
        ),
        grok("tool_call_update", toolCallId="b.md", status="failed"),
    ],
    "gemini": [
        GEMINI,
        {
            "type": "gemini",
            "timestamp": T0,
            "toolCalls": [
                {"id": name, "name": "write_file", "args": {"file_path": f"/repo/{name}"}, "status": status}
                for name, status in (("a.md", "success"), ("b.md", "error"))
            ],
        },
    ],
}


def read(folder, records):
    path = folder / "t.jsonl"
    path.write_bytes(b"".join(each if isinstance(each, bytes) else jsonl(each) for each in records))
    with Reader(str(path), FileState(1, "transcript", str(path), 0, 0)) as reader:
        return Transcript(str(path), T0.tzinfo, new_facts(reader)).read(reader)


def test_every_adapter_has_its_cases():
    assert set(LANES) == set(ADAPTERS)
    assert set(WRITES) == {name for name, adapter in ADAPTERS.items() if adapter.reads_writes}


@pytest.mark.parametrize(("harness", "index"), [(name, index) for name in LANES for index in range(len(LANES[name]))])
def test_lane_and_first_turn(tmp_path, harness, index):
    records, lane, line = LANES[harness][index]
    facts = read(tmp_path, records).facts
    assert (facts.harness, facts.reason or facts.lane, facts.first_user_line) == (harness, lane, line)
    assert facts.native_id == ("t" if harness == "gptme" else ID)


@pytest.mark.parametrize("harness", WRITES)
def test_write_calls(tmp_path, harness):
    writes = read(tmp_path, WRITES[harness]).writes
    failed = {write.call_id for write in writes if write.has_failed}
    assert [(each.path, each.ts) for each in writes if each.call_id not in failed] == [("/repo/a.md", to_micros(T0))]
    assert "/repo/b.md" in {write.path for write in writes}


@pytest.mark.parametrize(
    "call",
    [
        '```patch {}\n@save(1): {{"path": "/quoted"}}\n```',
        '<tool-use>\n<patch args="{}">\nx\n</patch>\n</tool-use>',
        "<function_calls><invoke name='patch' args='{}'>x</invoke></function_calls>",
        '@patch(call_1): {{"patch": "```", "path": "{}"}}',
    ],
)
def test_gptmes_tool_formats_and_results_that_come_after_a_run(site, call):
    calls = gptme("assistant", "\n".join(map(call.format, ("notes/a.md", "src/a.md"))))
    site.append("transcripts/x/config.toml", b'[chat]\nworkspace = "/repo"')
    log = site.append("transcripts/x/conversation.jsonl", jsonl(gptme("user", "Hi"), calls))
    for path in ("notes/a.md", "src/a.md"):
        site.sweep(start=T0 + MINUTE, verdict="refuse", path=path, mtime=T0, repo="/repo")

    def explained():
        return sorted(each["path"] for each in cohort(site.run())["refused_paths"] if each["written_by"]["other"])

    assert explained() == ["notes/a.md", "src/a.md"]
    results = ("Error during execution: no", "Patch successfully applied to `/repo/src/a.md`")
    site.append(log, jsonl(*(gptme("system", each) for each in results), gptme("assistant", "Done.")))
    assert explained() == ["src/a.md"]


@pytest.mark.parametrize(
    ("said", "results", "written"),
    [
        ("```save a\n```\n```save docs/a\n```", ["Save aborted: x", "Saved to docs/a (overwritten)"], ["docs/a"]),
        ("```save a\n```", ["Blocked by guardrail: x"], []),
        ("```save a\n```python\nx\n```\n```\n```save b\n```", [], ["a", "b"]),
        ("```save a\nx", [], []),
        ("So.\n<think>\n```save a\n```\n</think>", [], []),
        ('<tool-use>\n<save args="a">\n```save b\n```\n</save>\n</tool-use>', [], ["a"]),
        ('@save(1): {"content": "<think>", "path": "a"}\n@save(2): {"path": "b"}', [], ["a", "b"]),
        (r'@save(1): {"path": "\ud83d \udcff"}', [], [r"\ud83d \xff"]),
    ],
)
def test_which_of_gptmes_calls_wrote(tmp_path, said, results, written):
    writes = read(tmp_path, [gptme("assistant", said), *(gptme("system", each) for each in results)]).writes
    failed = {write.call_id for write in writes if write.has_failed}
    assert [write.path for write in writes if write.call_id not in failed] == written


def test_a_workspace_under_home_is_placed_there(site, scratch_home):
    site.append("transcripts/x/config.toml", b'[chat]\nworkspace = "~/repo"')
    site.append("transcripts/x/conversation.jsonl", jsonl(gptme("user", "Hi"), gptme("assistant", "```save a\n```")))
    site.sweep(start=T0 + MINUTE, verdict="refuse", path="a", mtime=T0, repo=f"{scratch_home}/repo")
    assert cohort(site.run())["refused_paths"][0]["written_by"]["other"] == 1


@pytest.mark.parametrize(
    ("opening", "turn", "state"),
    [("assistant", "Go on", "bound"), ("system", "Hi", "mismatch"), ("system", WORN, "mismatch")],
)
def test_a_compacted_log_keeps_its_marker_and_another_runs_does_not(site, opening, turn, state):
    sentinel = site.uuid()
    log = site.append("transcripts/x/conversation.jsonl", jsonl(gptme("user", marker(sentinel, "ab12"))), T0)
    site.record("ab12", log, sentinel_uuid=sentinel)
    site.run()
    log.write_bytes(jsonl(gptme(opening, "So far.") | {"timestamp": T0 + MINUTE}))
    assert nonzero(site.run()["bindings"]) == {state: 1}
    for row in (gptme("user", turn), gptme("assistant", "```save /a\n```"), gptme("system", "Saved to /a")):
        site.append(log, jsonl(row), T0)
        assert nonzero(site.run()["bindings"]) == {state: 1}


def test_a_summary_that_was_half_written_is_read_again_and_resolves_the_orphan(site):
    chunks = grok("user_message_chunk", content={"text": WORN}), grok("agent_message_chunk")
    site.append("transcripts/y/updates.jsonl", jsonl(*chunks), T0)
    summary = site.append("transcripts/y/summary.json", b"")
    time.sleep(0.05)
    assert [each["state"] for each in site.run()["findings"]] == ["open"]
    summary.write_bytes(rb'{"session_kind":"subagent","info":{"cwd":"/caf\udce9"}}')
    assert [each["state"] for each in site.run()["findings"]] == ["resolved"]


def test_a_transcript_in_the_wrong_format_names_the_cause(site):
    _, path = site.wrapper_run()
    path.write_bytes(path.read_text().encode("utf-16"))
    assert "In transcripts, 1 line: the file is UTF-16" in site.call("run", "--direct").stdout
    assert "UTF-16" in site.call("findings", exits=1).stdout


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


@pytest.mark.parametrize(
    ("opening", "later"),
    [
        ([claude("Hi")], {"parentUuid": None} | ANSWER),
        ([CODEX, *codex_turn("Hi")], codex("event_msg", type="agent_message", message="Done.")),
        ([gptme("user", "Hi")], gptme("assistant", "Done.")),
        ([PI, pi("user", "Hi")], pi("assistant", [{"type": "text", "text": "Done."}])),
        ([COPILOT, {"type": "user.message", "data": {"content": "Hi"}}], {"type": "abort", "data": {"type": "x"}}),
        ([GEMINI, {"id": "1", "type": "user", "content": "Hi"}], {"id": "2", "type": "gemini", "content": "Done."}),
        ([{"type": "thought", "data": "Hm."}], {"type": "text", "data": "Done."}),
    ],
    ids=["claude-code", "codex", "gptme", "pi", "copilot", "gemini", "grok-build"],
)
def test_damage_after_the_first_turn_is_counted(tmp_path, opening, later):
    whole = jsonl(later)
    cut_off, zeroed = whole[:-9] + whole, b"\0" * 99 + b"\n"
    transcript = read(tmp_path, [*opening, whole, cut_off, whole[:-1] + whole, zeroed, whole])
    assert sorted(transcript.damage) == [len(opening) + 2, len(opening) + 4]
    assert transcript.facts.lane == read(tmp_path, opening).facts.lane


@pytest.mark.parametrize("odd", [None, 7, "x", [], [[]], {"type": []}, [{"type": {}, "text": 1}]], ids=repr)
def test_no_odd_value_in_any_field_stops_an_adapter(tmp_path, odd):
    def variants(value):
        yield odd
        if isinstance(value, dict):
            yield from (value | {key: each} for key in value for each in variants(value[key]))
        elif isinstance(value, list) and value:
            yield from ([each, *value[1:]] for each in variants(value[0]))

    files = [
        *WRITES.values(),
        *(records for cases in LANES.values() for records, _, _ in cases if len(str(records)) < 2000),
    ]
    for records in files:
        for index, record in enumerate(records):
            for variant in variants(record):
                facts = read(tmp_path, [*records[:index], variant, *records[index + 1 :]]).facts
                assert facts.lane in ("wrapper", "interactive", "child", "unknown")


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


needs_recordings = pytest.mark.skipif(
    not (SHARED / "transcripts").is_dir(), reason="the public recordings are not here"
)


@needs_recordings
def test_public_recordings():
    samples = [json.loads(line) for line in (SHARED / "transcripts/manifest.jsonl").read_text().splitlines()]
    seen = json.loads(cli("inspect", "--json", *(SHARED / "transcripts" / each["file"] for each in samples)).stdout)
    for sample, result in zip(samples, seen, strict=True):
        assert {key: result[key] for key in sample["expected"]} == sample["expected"], sample["file"]


@needs_recordings
def test_records_of_a_real_client(site):
    site.config.write_text(
        f'data_dir = "audit"\n[sources]\nrecords = ["{SHARED}/records"]\n'
        f'[remap]\n"/home/agent/transcripts" = "{SHARED}/transcripts"\n'
    )
    report = site.run(T0 + 200 * DAY)
    assert nonzero(report["bindings"]) == {"unproven": 7, "unlinked": 1, "mismatch": 1}
    kinds = sorted((each["kind"], each["cause"]) for each in findings(report))
    assert kinds == [("sentinel_mismatch", "no_marker"), ("shared_source", "same_path"), ("unlinked_session", None)]
