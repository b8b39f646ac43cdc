"""gptme's calls, which have no ids, and its logs, which it rewrites."""

import pytest
from harness_records import WORN, gptme, read
from support import MINUTE, T0, cohort, jsonl, marker, nonzero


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
    assert site.ask("sql", "SELECT path FROM writes") == [{"path": f"{scratch_home}/repo/a"}]


def opening(minutes=0):
    """A compaction keeps this message as it is."""
    return gptme("system", "Be brief") | {"timestamp": T0 + minutes * MINUTE}


@pytest.mark.parametrize(("began", "others"), [(0, 1), (1, 0)])
def test_a_compacted_log_keeps_its_writes_and_another_runs_takes_none(site, began, others):
    def save(path, minutes):
        return gptme("assistant", f"```save {path}\n```") | {"timestamp": T0 + minutes * MINUTE}

    def written_by_others():
        return {each["path"]: each["written_by"]["other"] for each in cohort(site.run())["refused_paths"]}

    log = site.append("transcripts/x/conversation.jsonl", jsonl(opening(), gptme("user", WORN), save("/repo/a", 0)))
    for path, minutes in (("a", 0), ("b", 5), ("c", 6)):
        site.sweep(
            "ffff", start=T0 + 9 * MINUTE, verdict="refuse", path=path, mtime=T0 + minutes * MINUTE, repo="/repo"
        )
    assert written_by_others() == {"a": 1, "b": 0, "c": 0}
    log.write_bytes(jsonl(opening(began), gptme("assistant", "So far."), gptme("user", "Go on")))
    assert written_by_others() == {"a": others, "b": 0, "c": 0}
    site.append(log, jsonl(save("/repo/b", 5)))
    assert written_by_others() == {"a": others, "b": 1, "c": 0}
    site.append(log, jsonl(gptme("system", "Error: no"), save("/repo/c", 6)))
    assert written_by_others() == {"a": others, "b": 0, "c": 1}
    assert site.ask("sql", "SELECT count(*) AS calls FROM writes") == [{"calls": 2 + others}]


@pytest.mark.parametrize("turn", ["Go on", WORN])
@pytest.mark.parametrize(("began", "state"), [(0, "bound"), (1, "mismatch")])
def test_a_compacted_log_keeps_its_marker_and_another_runs_does_not(site, began, turn, state):
    sentinel = site.uuid()
    log = site.append("transcripts/x/conversation.jsonl", jsonl(opening(), gptme("user", marker(sentinel, "ab12"))), T0)
    site.record("ab12", log, sentinel_uuid=sentinel)
    site.run()
    log.write_bytes(jsonl(opening(began), gptme("assistant", "So far.")))
    assert nonzero(site.run()["bindings"]) == {state: 1}
    for row in (gptme("user", turn), gptme("assistant", "```save /a\n```"), gptme("system", "Saved to /a")):
        site.append(log, jsonl(row), T0)
        assert nonzero(site.run()["bindings"]) == {state: 1}
