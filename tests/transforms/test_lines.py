"""Every line is accounted for, however the file was saved or damaged."""

import errno
import gzip
import json
import os
import resource
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from session_audit.config.rows import LedgerRow, Record, Sweep, SweepPath
from session_audit.transforms.ingest import reader
from session_audit.transforms.ingest.salvage import finished_length, salvage
from support import DAY, HOUR, T0, cohort, findings, jsonl, nonzero, touch


def with_field(row, raw):
    return row[:-2] + b',"extra":' + raw + b"}\n"


CASES = {
    "bom, crlf, blank lines, no last newline": (lambda a, b: b"\xef\xbb\xbf" + a[:-1] + b"\r\n \r\n\n" + b[:-1], {}),
    "joined files, each with a bom": (lambda a, b: b"\xef\xbb\xbf" + a + b"\xef\xbb\xbf" + b, {}),
    "glued": (lambda a, b: a[:-1] + b, {}),
    "lone surrogate": (lambda a, b: with_field(a, rb'"\ud83d"') + b.replace(b"notes", rb"\ud83d"), {}),
    "raw line separator": (lambda a, b: with_field(a, '"\u2028"'.encode()) + b, {}),
    "not utf-8": (lambda a, b: with_field(a, b'"\xff"') + b.replace(b"notes", b"\xe9"), {}),
    "nan": (lambda a, b: with_field(a, b"NaN") + b, {}),
    "gzip in two members": (lambda a, b: gzip.compress(a) + gzip.compress(b), {}),
    "zstd in two frames": (lambda a, b: reader.zstd.compress(a) + reader.zstd.compress(b), {}),
    "one line of 40 MiB": (lambda a, b: with_field(a, b'"' + b"x" * (40 << 20) + b'"') + b, {}),
    "cut off, then the next": (lambda a, b: a + a[:60] + b, {"unreadable": 1}),
    "cut off after an inner object": (lambda a, b: a + a[:-3] + b, {"unreadable": 1}),
    "nuls": (lambda a, b: a[:-1] + b"\0" * 99 + b, {"unreadable": 1}),
    "junk after a row": (lambda a, b: a[:-1] + b" junk\n" + b, {"unreadable": 1}),
    "json that is no object": (lambda a, b: b"[1]\nnull\n" + a + b, {"unreadable": 2}),
    "deep nesting": (lambda a, b: a + b'{"a":' * 100_000 + b"\n" + b, {"unreadable": 1}),
    "past the line limit": (lambda a, b: a + b"x" * (65 << 20) + b"\n" + b, {"unreadable": 1}),
    "no session id": (lambda a, b: a + b'{"ts":1772445600}\n' + b, {"unreadable": 1}),
    "same bytes twice": (lambda a, b: a + b + a[:-1] + b"\r\n", {"duplicate": 1}),
    "same event in other bytes": (lambda a, b: a + b + with_field(a, b"1"), {"duplicate": 1}),
    "another event": (lambda a, b: a + b + b'{"event":"guard:ping"}\n' * 2, {"other": 1, "duplicate": 1}),
}


@pytest.mark.parametrize("case", CASES)
def test_both_rows_are_read(site, case):
    build, rest = CASES[case]
    site.append(site.sweeps, build(jsonl(site.sweep_row()), jsonl(site.sweep_row())))
    report = site.run()
    assert nonzero(report["lines"]["sweeps"]) == {"read": 2 + sum(rest.values()), "accepted": 2, **rest}
    assert cohort(report)["verdict_rows"] == 2


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda row: row.decode().encode("utf-16"), "UTF-16"),
        (lambda row: row.decode().encode("utf-16-le"), "UTF-16"),
        (lambda row: b"[" + row[:-1] + b"," + row[:-1] + b"]\n", "JSON array"),
        (lambda row: b"[" + row[:-1] + b"]", "JSON array"),
        (lambda row: json.dumps([json.loads(row)], indent=1).encode(), "JSON array"),
        (lambda row: b"ts,session_id\n2026-03-02,ab12\n", "CSV"),
        (lambda row: row.replace(b"2026-03-02T11:00:00Z", b"03/04/2026", 1), "ambiguous"),
        (lambda row: gzip.compress(row)[:30], "cut off"),
    ],
)
def test_a_wrong_format_is_named_and_never_a_silent_zero(site, build, cause):
    site.append(site.sweeps, build(jsonl(site.sweep_row())), T0)
    report = site.run()
    (finding,) = findings(report, "unreadable_lines")
    assert cause in finding["detail"]
    assert (finding["path"], report["status"], report["lines"]["sweeps"]["accepted"]) == (str(site.sweeps), "alert", 0)


@pytest.mark.parametrize("spoil", [lambda packed: packed[:-4], lambda packed: packed + b"junk"])
def test_the_rows_before_the_damage_in_a_gzip_file_are_read(site, spoil):
    site.append("sweeps/old.jsonl.gz", spoil(gzip.compress(jsonl(site.sweep_row(), site.sweep_row()))), T0)
    assert nonzero(site.run()["lines"]["sweeps"]) == {"read": 3, "accepted": 2, "unreadable": 1}


UNREAD = {
    "UTF-16": lambda content: content.decode().encode("utf-16"),
    "array": lambda content: json.dumps(list(map(json.loads, content.splitlines())), indent=2).encode(),
    "torn": lambda content: content[:70],
    "cut gzip": lambda content: gzip.compress(content, mtime=0)[:40],
}


@pytest.mark.parametrize("case", UNREAD)
@pytest.mark.parametrize("is_same", [True, False])
def test_a_file_that_gave_no_row_is_resolved_by_its_own_rows_and_no_others(site, case, is_same):
    rows = jsonl(site.sweep_row(), site.sweep_row())
    site.append(site.sweeps, UNREAD[case](rows), T0)
    assert len(findings(site.run(), "unreadable_lines")) == 1
    rows = rows if is_same else jsonl(site.sweep_row(), site.sweep_row())
    site.sweeps.write_bytes(gzip.compress(rows, mtime=0) if "gzip" in case else rows)
    report = site.run()
    assert (report["lines"]["sweeps"]["accepted"], report["lines"]["sweeps"]["unreadable"]) == (2, not is_same)
    assert [each["state"] for each in report["findings"]] == ["resolved" if is_same else "open"]


@pytest.mark.parametrize("later", ["nothing", "moved", "appended", "replaced"])
def test_acknowledging_an_unread_file_covers_only_the_bytes_that_it_held(site, later):
    until = site.healthy_cohort()
    path = site.append("sweeps/old.json", UNREAD["array"](jsonl(site.sweep_row())), T0)
    site.run(until)
    site.call("ack", "--kind", "unreadable_lines", "--note", "an old export")
    if later == "appended":
        site.append(path, jsonl(site.sweep_row(verdict=None)), T0)
    elif later != "nothing":
        path = path.rename(path.with_name("new.json"))
    if later == "replaced":
        path.write_bytes(UNREAD["array"](jsonl(site.sweep_row())))
    assert cohort(site.run(until))["failed_checks"] == ([] if later in ("nothing", "moved") else ["readable"])


def test_an_unfinished_line_waits_for_its_writer(site):
    row = jsonl(site.sweep_row())
    site.append(site.sweeps, jsonl(site.sweep_row())[:-1] + row[:-3])
    assert nonzero(site.run()["lines"]["sweeps"]) == {"read": 1, "accepted": 1}
    touch(site.sweeps, datetime.now(UTC) - 3 * HOUR)
    assert site.run()["lines"]["sweeps"]["unreadable"] == 1
    site.append(site.sweeps, row[-3:])
    report = site.run()
    assert (nonzero(report["lines"]["sweeps"]), findings(report)) == ({"read": 2, "accepted": 2}, [])


@pytest.mark.parametrize("keeps_the_row", [False, True])
def test_an_unfinished_line_that_is_truncated_away_is_damage(site, keeps_the_row):
    row = jsonl(site.sweep_row())
    site.append(site.sweeps, row + b'{"ts":"20')
    site.run()
    site.sweeps.write_bytes(row * keeps_the_row)
    assert nonzero(site.run()["lines"]["sweeps"]) == {"read": 2, "accepted": 1, "unreadable": 1}


def test_a_ref_that_was_caught_half_written_is_resolved_when_it_is_whole(site):
    ref = jsonl({"session_id": site.uuid(), "written_at": T0})
    path = site.append("records/a.trajectory_ref.json", ref[:20], T0)
    assert len(findings(site.run(), "unreadable_lines")) == 1
    path.write_bytes(ref)
    assert not findings(site.run(), "unreadable_lines")


def test_ids_are_text_and_odd_fields_cost_only_themselves(site):
    site.sweep("0042", verdict=" ALLOW ", start_source="Launcher", backend=["odd"], paths=7)
    site.sweep(4033, start_owner="4033", ts=T0.timestamp() + 60.5, paths=["a.md"])
    site.append(site.sweeps, jsonl(site.sweep_row("1e23")).replace(b'"session_id":"1e23"', b'"session_id":1e23'))
    assert cohort(site.run())["verdict_rows"] == 3
    rows = site.ask("sql", "SELECT label, backend FROM sweeps ORDER BY line")
    assert [tuple(row.values()) for row in rows] == [("0042", None), ("4033", "codex"), ("1e23", "codex")]


def test_no_odd_value_or_depth_stops_a_run(site):
    odd = [
        None,
        True,
        -1,
        1 << 70,
        1e300,
        "",
        "\0",
        "9" * 400,
        "9999-12-31T23:59:59-23:00",
        [],
        [[]],
        [None],
        {"a": {}},
    ]
    start = {"event": "session:start", "session_id": "ab12", "started_at": T0}
    kinds = {
        "sweeps": (site.sweep_row(), Sweep),
        "ledger": (start, LedgerRow),
        "records": ({"session_id": "a"}, Record),
    }
    files, written = {"sweeps": site.sweeps, "ledger": "provenance/a.jsonl", "records": site.records}, {}
    for kind, (row, shape) in kinds.items():
        rows = [row | {name: value} for name in shape.__struct_fields__ for value in odd]
        rows += [row | {"paths": [{name: value}]} for name in SweepPath.__struct_fields__ for value in odd]
        deep = [with_field(jsonl(row), b"[" * depth + rb'"\ud83d"' + b"]" * depth) for depth in range(800, 1100)]
        site.append(files[kind], jsonl(*rows) + b"".join(deep))
        written[kind] = len(rows) + len(deep)
    lines = site.run()["lines"]
    assert {kind: lines[kind]["read"] for kind in kinds} == written


@pytest.mark.parametrize("first_bad_byte", [0, 1])
def test_a_disk_error_in_one_file_is_counted_and_tried_again(site, monkeypatch, first_bad_byte):
    def failing(descriptor, size, position, read=os.pread):
        if position >= first_bad_byte:
            raise OSError(errno.EIO, "Input/output error")
        return read(descriptor, min(size, first_bad_byte), position)

    site.sweep()
    with monkeypatch.context() as patch:
        patch.setattr(reader.os, "pread", failing)
        assert "Input/output error" in findings(site.run())[0]["detail"]
    report = site.run()
    assert (nonzero(report["lines"]["sweeps"]), findings(report)) == ({"read": 1, "accepted": 1}, [])


def test_a_key_first_seen_after_100_000_rows(site):
    site.append(site.sweeps, b"".join(b'{"ts":%d,"session_id":"a"}\n' % (1772445600 - n) for n in range(100_001)))
    site.sweep()
    report = site.run()
    assert (cohort(report)["verdict_rows"], cohort(report, "unmarked")["producer_rows"]) == (1, 100_001)


def test_foreign_rows_come_in_through_a_mapping_added_later(site):
    theirs = {"at": "2026-03-02 12:00", "agent": {"id": "ab12", "born": "2026-03-02 11:00"}, "result": "Blocked"}
    site.append(site.sweeps, jsonl(theirs | {"files": [{"name": "x.md", "mtime": "2026-03-02 10:30"}]}))
    site.sweep()
    assert site.run()["lines"]["sweeps"]["unreadable"] == 1
    site.configure(
        """[sweep_mapping]
        fields = {ts = "at", session_id = "agent.id", session_start = "agent.born", verdict = "result", paths = "files"}
        path_fields = {path = "name"}
        values = {verdict = {blocked = "refuse"}}
        constants = {producer = "theirs", start_source = "hook"}""",
        zone="Europe/Berlin",
    )
    report = site.run()
    theirs = cohort(report, "theirs")
    assert (theirs["last_sweep"], theirs["refused_paths"][0]["path"]) == ("2026-03-02T11:00:00Z", "x.md")
    assert (nonzero(report["lines"]["sweeps"]), findings(report)) == ({"read": 2, "accepted": 2}, [])


@pytest.mark.parametrize("odd", [{}, {"result": None, "producer": None}])
def test_a_mapped_row_that_lacks_its_verdict_stays_in_its_cohort(site, odd):
    site.configure('[sweep_mapping]\nfields = {verdict = "result"}\nconstants = {producer = "theirs"}')
    bare = {name: value for name, value in site.sweep_row().items() if name not in ("verdict", "producer", "sweep_id")}
    site.append(site.sweeps, jsonl(bare | {"result": "allow"}, bare | odd))
    assert cohort(site.run(), "theirs")["missing_by_reason"] == {"no_verdict": 1}


def test_a_mapping_makes_no_word_of_a_null(site):
    site.configure('[sweep_mapping.values.verdict]\nnone = "allow"')
    site.append(site.sweeps, jsonl(site.sweep_row(verdict="none"), site.sweep_row(verdict=None)))
    assert cohort(site.run())["missing_by_reason"] == {"no_verdict": 1}


@pytest.mark.parametrize("shadow", [None, {"error": "crashed"}, "crashed"])
def test_their_field_of_our_name_does_not_stand_in_for_a_mapped_verdict(site, shadow):
    site.configure('[sweep_mapping.fields]\nverdict = "shadow.result"')
    site.sweep(shadow=shadow)
    assert cohort(site.run())["missing_by_reason"] == {"no_verdict": 1}


@pytest.mark.parametrize("stat", [{"mtime": T0 - HOUR}, None])
def test_a_mapping_reaches_a_path_that_has_no_list_around_it(site, stat):
    site.configure('[sweep_mapping.path_fields]\nmtime = "stat.mtime"')
    site.sweep(paths={"path": "a.md", "stat": stat})
    assert cohort(site.run())["missing_by_reason"] == {"contradicted": 1}


def test_a_field_that_maps_to_itself_gives_our_rows_no_constants(site):
    site.configure('[sweep_mapping]\nfields = {ts = "ts", verdict = "result"}\nconstants = {start_source = "hook"}')
    site.sweep(start_source=None)
    assert cohort(site.run())["missing_by_reason"] == {"guessed_start": 1}


def test_ledger_and_records_are_accounted_for(site):
    site.start("ab12", T0)
    steps = {"step_id": "s1", "step_type": "tool", "session_id": "ab12", "started_at": T0 + HOUR}
    odd = [
        {"event": "session:end", "session_id": "ab12"},
        {"event": "note"},
        {"event": "session:start", "session_id": "a"},
    ]
    site.append("provenance/ab12.jsonl", jsonl(steps, steps, *odd))
    site.append(site.records, jsonl({"session_id": "0badc0de", "timestamp": "2026-03-01T24:00:00"}, {"model": "m"}))
    for sibling in (".bak-1", ".lock", ".tmp.7"):
        site.append(f"{site.records}{sibling}", b"junk\n")
    report = site.run()
    assert report["lines"]["ledger"] == {"read": 6, "accepted": 3, "duplicate": 1, "other": 1, "unreadable": 1}
    assert nonzero(report["lines"]["records"]) == {"read": 2, "accepted": 1, "unreadable": 1}
    assert report["reused_labels"] == 0


@pytest.mark.parametrize(("filler", "cause"), [(b"\0", "unpacks to more than"), (b"x\n", "in a row")])
def test_a_bomb_is_refused_within_a_cap_on_memory_and_time(site, filler, cause):
    frame = reader.zstd.compress(filler * (32 << 20))
    site.append("sweeps/bomb.jsonl.zst", frame * 1000, T0)

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))

    site.call("run", "--direct", preexec_fn=cap, env=os.environ | {"POLARS_MAX_THREADS": "2"})
    assert cause in site.ask("sql", "SELECT reason FROM rejects ORDER BY line DESC LIMIT 1")[0]["reason"]
    assert site.run(T0 + DAY)["status"] == "alert"


objects = st.dictionaries(st.text(max_size=3), st.text(max_size=5) | st.lists(st.just({"path": 1})), min_size=1)


@given(
    st.binary() | st.lists(st.sampled_from([b"{", b"}", b'"a"', b":", b",", b"[", b"\0", b"\\", b"\xff"])).map(b"".join)
)
def test_any_bytes_give_whole_objects_and_at_most_one_damage(line):
    pieces = salvage(line.replace(b"\n", b""))
    assert sum(piece.cause is not None for piece in pieces) <= 1
    assert all(isinstance(json.loads(piece.clean), dict) for piece in pieces if not piece.cause)


@given(objects, objects, st.integers(1))
def test_a_row_after_a_cut_is_recovered_and_a_cut_row_is_never_finished(first, second, cut):
    whole = json.dumps(first).encode()
    stump = whole[: 1 + cut % (len(whole) - 1)]
    assert finished_length(stump) == 0
    second = {"row": second}
    assert json.loads(salvage(stump + json.dumps(second).encode())[-1].clean) == second


@pytest.mark.parametrize("junk", [b"junk", b"\0" * 9, b'\n{"session_id":'])
def test_a_ref_followed_by_junk_is_the_ref_and_one_unreadable_line(site, junk):
    site.append("records/a.trajectory_ref.json", b'{\n "session_id": "a"\n}' + junk, T0)
    assert nonzero(site.run()["lines"]["records"]) == {"read": 2, "accepted": 1, "unreadable": 1}


@pytest.mark.parametrize("stump", [b'{"ts":', b'{"paths":[', b'{"ts":1,'])
def test_a_last_row_needs_no_newline_wherever_the_row_before_it_was_cut(site, stump):
    site.append(site.sweeps, stump + jsonl(site.sweep_row())[:-1])
    assert nonzero(site.run()["lines"]["sweeps"]) == {"read": 2, "accepted": 1, "unreadable": 1}


@pytest.mark.parametrize("depth", [10_000, 24_000, 40_000, 60_000, 200_000, 2_000_000])
def test_a_deep_value_is_read_or_counted(site, depth):
    """Each of the decoders, and `str`, gives up at a depth of its own."""
    deep = b"[" * depth + b"]" * depth
    site.append(site.sweeps, jsonl(site.sweep_row()).replace(b"false", deep) + jsonl(site.sweep_row()))
    _, transcript = site.wrapper_run()
    transcript.write_bytes(transcript.read_bytes().replace(b'"cli"', deep))
    report = site.run()
    lines = report["lines"]["sweeps"]
    assert (lines["read"], lines["accepted"] + lines["unreadable"]) == (2, 2)
    if depth == 10_000:
        assert (lines["accepted"], report["bindings"]["bound"]) == (2, 1)
    elif depth == 2_000_000:
        assert (lines["unreadable"], report["bindings"]["bound"]) == (1, 0)
