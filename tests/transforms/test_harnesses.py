"""One table of cases for each harness."""

import json

import pytest
from harness_records import (
    ANSWER,
    CODEX,
    COPILOT,
    GEMINI,
    ID,
    PARENT,
    PI,
    WORN,
    claude,
    codex,
    codex_item,
    codex_turn,
    gptme,
    grok,
    pi,
    read,
)
from session_audit.config.times import to_micros
from session_audit.transforms.ingest.harnesses import ADAPTERS
from support import T0, jsonl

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
        ([b'{"type":"user","mess\n', claude(WORN), ANSWER], "wrapper", 2),
        ([b'{"type":"user","mess\n', ANSWER, claude(WORN)], "damaged", 3),
        ([claude(f"<system-reminder>\n{WORN}\n</system-reminder>\nWork.")], "doubtful_marker", 1),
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
        ([{"id": ID, "timestamp": T0, "instructions": ""}, codex_item(f"<task_spec>\n{WORN}")], "wrapper", 2),
        ([codex("session_meta", id=ID, source={"subagent": "review"})], "child", None),
        ([codex("session_meta", id=ID, source="exec"), *codex_turn("Hi")], "headless", 2),
        ([{"type": "thread.started", "thread_id": ID}], "no_prompt", None),
    ],
    "gptme": [
        ([gptme("system", WORN), gptme("user", "<system>Go on"), gptme("user", "Hi")], "interactive", 3),
        ([gptme("user", f"Read this\n\n```stdin\n{WORN}\n```")], "doubtful_marker", 1),
        ([gptme("user", WORN.replace("SENTINEL=", "SENTINEL=\n"))], "doubtful_marker", 1),
        ([gptme("system", "Be brief"), gptme("user", WORN)], "wrapper", 2),
        ([gptme("system", "Be brief"), gptme("assistant", "So far."), gptme("user", "Go on")], "handoff", 3),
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
        (
            [GEMINI, {"$set": {"messages": [{"type": "user", "content": WORN}]}}, {"type": "user", "content": "Go on"}],
            "doubtful_marker",
            3,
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


@pytest.mark.parametrize("damage", [b"\0" * 99, jsonl(claude(WORN))[:60]])
def test_damage_counts_against_the_first_turn_only_if_it_comes_before(tmp_path, damage):
    snapshot, turn = jsonl({"type": "file-history-snapshot", "snapshot": {}})[:-1], jsonl(claude("Go on"))[:-1]
    assert read(tmp_path, [snapshot + damage + turn + b"\n"]).facts.reason == "damaged"
    assert read(tmp_path, [snapshot + turn + damage + b"\n"]).facts.lane == "interactive"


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


@pytest.mark.parametrize(
    "rows",
    [
        [claude("<command-name>/model</command-name>"), claude(WORN), ANSWER],
        [*(grok("user_message_chunk", content={"text": part}) for part in ("Context\n", WORN)), grok("plan")],
    ],
    ids=["claude-code", "grok-build"],
)
def test_a_cut_off_user_record_leaves_what_came_before_it_in_doubt(tmp_path, rows):
    before, prompt, after = rows
    facts = read(tmp_path, [before, jsonl(prompt).partition(b"_SESSION")[0], after]).facts
    assert (facts.lane, facts.reason) == ("unknown", "damaged")
