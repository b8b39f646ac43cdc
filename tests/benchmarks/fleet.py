"""The benchmark fleet: 500 sessions a day from five harnesses, about 120 KB of transcript and 20 sweeps each."""

from support import DAY, MINUTE, T0, jsonl, marker

SPACING = DAY / 500
OUTPUT = 'def step(path):\n    return "café " + path  # tool output\n' * 24
FILLER = {
    "claude-code": {
        "type": "assistant",
        "message": {"role": "assistant", "content": [{"type": "text", "text": OUTPUT}]},
    },
    "codex": {"type": "response_item", "payload": {"type": "function_call_output", "call_id": "c1", "output": OUTPUT}},
    "gptme": {"role": "system", "content": OUTPUT},
    "pi": {"type": "message", "message": {"role": "toolResult", "content": [{"type": "text", "text": OUTPUT}]}},
    "grok-build": {"type": "text", "data": OUTPUT},
}


def codex(site, born, prompt):
    def row(kind, **payload):
        return {"timestamp": born, "type": kind, "payload": payload}

    def user(text):
        return row("response_item", type="message", role="user", content=[{"type": "input_text", "text": text}])

    native_id = site.uuid()
    rows = [
        row("session_meta", id=native_id, timestamp=born, cwd="/repo", originator="codex-tui", source="cli"),
        user("# AGENTS.md instructions for /repo\n\n" + "Be brief.\n" * site.chance.randrange(2_000, 10_000)),
        user(prompt),
        row("event_msg", type="user_message", message=prompt),
    ]
    return site.append(
        f"transcripts/codex/{born:%Y/%m/%d}/rollout-{born:%Y-%m-%dT%H-%M-%S}-{native_id}.jsonl", jsonl(*rows)
    )


def gptme(site, born, prompt):
    turns = (("system", "You are an assistant."), ("user", prompt), ("assistant", "Done."))
    rows = ({"role": role, "content": text, "timestamp": born.replace(tzinfo=None).isoformat()} for role, text in turns)
    return site.append(f"transcripts/gptme/{site.uuid()}/conversation.jsonl", jsonl(*rows))


def pi(site, born, prompt):
    native_id = site.uuid()
    rows = [
        {"type": "session", "version": 3, "id": native_id, "timestamp": born, "cwd": "/repo"},
        {
            "type": "message",
            "timestamp": born,
            "message": {"role": "user", "content": [{"type": "text", "text": prompt}]},
        },
    ]
    return site.append(f"transcripts/pi/--repo--/{born:%Y-%m-%dT%H-%M-%S}_{native_id}.jsonl", jsonl(*rows))


def claude(site, born, prompt):
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "tail run.log"}}
    return site.claude(prompt, site.turn("assistant", [call], born), site.tool_result("ok", born), at=born)


def add_session(site, born, producer, *, sweeps=20, is_tiny=False, has_writes=False):
    """One in 20 is a person's, one in 200 loses its record, and one in 500 claims the wrong sentinel."""
    chance = site.chance
    label, sentinel, run_id = f"{chance.getrandbits(16):04x}", site.uuid(), site.uuid()
    harness = "claude-code" if is_tiny else chance.choices(list(FILLER), [70, 20, 5, 3, 2])[0]
    is_human = harness != "grok-build" and chance.random() < 0.05
    prompt = (
        "Why is the build red?"
        if is_human
        else marker(sentinel, label) + "\n" + "Do the next task.\n" * 400 * (not is_tiny)
    )
    if harness == "grok-build":
        path = site.grok(run_id, born)
    else:
        path = {"claude-code": claude, "codex": codex, "gptme": gptme, "pi": pi}[harness](site, born, prompt)
    filler_lines = 0 if is_tiny else int(chance.lognormvariate(3.5, 1.1))
    site.append(path, jsonl(FILLER[harness] | {"timestamp": born}) * filler_lines, born)
    if is_human:
        return
    site.start(label, born, run_id=run_id, producer=producer, backend=harness)
    if chance.random() > 0.005:
        claimed = site.uuid() if chance.random() < 0.002 else sentinel
        site.record(label, path, born, harness, session_id=run_id, sentinel_uuid=claimed)
    start = None if producer == "v1" and chance.random() < 0.1 else born
    risk = 0.3 if chance.random() < 0.06 else 0.002
    own = {"run_id": run_id, "producer": producer, "backend": harness} | ({"repo": "/repo"} if has_writes else {})
    rows = []
    for step in range(chance.randint(2, 2 * sweeps)):
        verdict = start and ("refuse" if chance.random() < risk else "allow")
        rows.append(
            site.sweep_row(
                label, born + (step + 1) * MINUTE, start, verdict, f"notes/{chance.randrange(900)}.md", **own
            )
        )
    site.append(site.sweeps, jsonl(*rows), born)
    if has_writes and harness == "claude-code":
        site.append(
            path, jsonl(*(site.write_call(f"/repo/{row['paths'][0]['path']}", row["ts"]) for row in rows)), born
        )


def build(site, sessions, **shape):
    """The last session is born just before T0."""
    for index in range(sessions):
        add_session(site, T0 - (sessions - index) * SPACING, "v1" if index < sessions // 2 else "v2", **shape)


def add_an_hour(site, **shape):
    for index in range(21):
        add_session(site, T0 + index * SPACING, "v2", **shape)
