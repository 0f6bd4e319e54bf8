import gzip
import io
import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from dedrift import BurstDetector
from dedrift.bursts.plot import Trace
from dedrift.times import iso, utc
from tests.benchmarks.bursts import score

START = 1_700_000_000  # 2023-11-14 22:13:20 UTC
RNG = np.random.default_rng(0)
STILL = np.sort(RNG.uniform(0, 1200, 2400)) + START
STORM = np.sort(RNG.uniform(600, 620, 600)) + START
STORMY = np.sort([*STILL, *STORM])
COUNTS = [(iso(START + 300 * row), 400 if row == 70 else 20 + row % 7) for row in range(100)]


def write(header, rows, name="stream.csv"):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def starts(result):
    return [episode["start"][11:19] for episode in result.json["episodes"]]


def test_a_still_stream_exits_0_and_a_storm_2(dedrift):
    assert dedrift("bursts", write("ts", zip(STILL)), "--json").json["episodes"] == []
    first, summary = dedrift("bursts", write("ts", zip(STORMY)), code=2).out.splitlines()
    assert first.startswith("burst from 2023-11-14 22:23:2") and "a second, background" in first
    assert summary == "1 episode in 3,000 rows, read every 5 s."


def test_formats_agree(dedrift):
    expected = dedrift("bursts", write("Time", zip(map(iso, STORMY))), "--json", code=2).json
    text = "".join(json.dumps({"meta": {"at": iso(ts)}}) + "\n" for ts in STORMY)
    Path("s.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    assert dedrift("bursts", "s.jsonl.gz", "--time", "meta.at", "--json", code=2).json == expected
    path = write("note,seen", (("x", iso(ts)) for ts in STORMY))
    assert dedrift("bursts", path, "--json", code=2).json == expected


def test_rows_that_where_leaves_out_show_that_errors_were_absent(dedrift):
    rows = sorted([(ts, "info") for ts in STILL] + [(ts, "error") for ts in STORM[::10]])
    path = write("ts,level", rows)
    (storm,) = dedrift("bursts", path, "--where", "level=error", "--json", code=2).json["episodes"]
    assert storm["background_rate"] < 0.01 and not storm["ongoing"]
    assert dedrift("bursts", path, "--where", "level=info").out.startswith("No episodes")
    assert "'level'?" in dedrift("bursts", path, "--where", "levle=error", code=1).err


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("ts,level", [(ts, "info") for ts in STILL]),
        ("ts,level,count", [(ts, "info", n) for ts, n in COUNTS]),
    ],
)
def test_a_clean_log_is_no_error_but_is_said_to_be_clean(dedrift, header, rows):
    result = dedrift("bursts", write(header, rows), "--where", "level=error")
    assert "No row of stream.csv matches --where. level is one of: info" in result.err
    assert result.out.startswith("No episodes")


def test_a_where_column_that_no_json_row_has_is_an_error(dedrift):
    Path("s.jsonl").write_text("".join(f'{{"ts": {ts}, "level": "info"}}\n' for ts in STILL))
    assert "'level'?" in dedrift("bursts", "s.jsonl", "--where", "levle=error", code=1).err


def test_counts_of_errors_that_first_appear_late_are_a_burst(dedrift):
    rows = [(ts, "info", 20) for ts, _ in COUNTS[:71]] + [(COUNTS[70][0], "error", 400)]
    path = write("ts,level,count", rows)
    assert starts(dedrift("bursts", path, "--where", "level=error", "--json", code=2)) == [
        "04:03:20"
    ]


@pytest.mark.parametrize(
    ("header", "spelling", "options"),
    [
        ("Date,Time", "%Y-%m-%d,%H:%M:%S", []),
        ("Date,Time", "%Y-%m-%d,%H:%M:%S", ["--time", "date"]),
        ("Date,Time", "%Y-%m-%d 00:00:00,%H:%M:%S.000", ["--time", "Time"]),
        ("Uhrzeit,Datum", "%H:%M:%S,%d.%m.%Y", []),
        ("date,time", "%Y%m%d,%I:%M:%S %p", []),
        ("date,time", "%y/%m/%d,%H:%M:%S", ["--date-format", "%y/%m/%d"]),
        ("date,time", "%y/%m/%d,%H:%M:%S", ["--date-format", "%y/%m/%d %H:%M:%S"]),
    ],
)
def test_a_date_and_a_time_of_day_are_joined(dedrift, header, spelling, options):
    stamps = STORMY[(STORMY > START + 400) & (STORMY < START + 700)] // 1
    whole = dedrift("bursts", write("ts", zip(stamps)), "--json", code=2).json
    path = write(header, ([utc(ts).strftime(spelling)] for ts in stamps))
    assert dedrift("bursts", path, *options, "--json", code=2).json == whole


@pytest.mark.parametrize(("clean", "gap"), [(3600, 3), (240, 2), (1800, 10)])
def test_errors_that_go_from_none_to_a_steady_few_are_one_shift(dedrift, clean, gap):
    failing = range(clean, clean + 600, gap)
    rows = [(START + s, "error" if s in failing else "info") for s in range(clean + 600)]
    found = dedrift("bursts", write("ts,level", rows), "--where", "level=error", "--json", code=2)
    (shift,) = found.json["episodes"]
    assert shift["kind"] == "shift"
    assert iso(START + clean) <= shift["start"] <= iso(START + clean + 120)


def test_spikes_of_all_sizes_become_a_habit_which_is_said(dedrift):
    counts = np.random.default_rng(0).poisson(20, 3000)
    counts[11::12] += np.random.default_rng(1).integers(60, 400, 250)
    counts[2500] = 3000
    path = write("ts,count", zip(START + 300 * np.arange(3000), counts, strict=True))
    result = dedrift("bursts", path, "--json", code=2)
    assert iso(START + 300 * 2500) in [episode["start"] for episode in result.json["episodes"]]
    assert len(result.json["episodes"]) < 25 and "Passed over 2" in result.err


def test_labelled_windows_are_scored(dedrift):
    path = Path(write("timestamp,value", ((ts[:-1].replace("T", " "), n) for ts, n in COUNTS)))
    window = [COUNTS[row][0][:-1] for row in (65, 75)]
    found = dedrift("bursts", path, "--json", code=2).json["episodes"]
    assert list(score(path, [window], found)) == [1, 1, 0, 89, 1]


def test_counts_are_never_taken_for_single_events(dedrift):
    guessed = dedrift("bursts", write("timestamp,value", COUNTS), "--json", code=2)
    assert starts(guessed) == ["04:03:20"] and "'value'" in guessed.err
    path = write("timestamp,5xx", COUNTS)
    assert "--count (5xx)" in dedrift("bursts", path, code=1).err
    assert "peak 400 per 5 minutes" in dedrift("bursts", path, "--count", "5xx", code=2).out
    assert dedrift("bursts", path, "--events").out.startswith("No episodes")


def test_counts_of_several_hosts_are_summed_or_picked(dedrift):
    rows = [row for ts, n in COUNTS for row in ((ts, "a", n), (ts, "b", 30))]
    path = write("ts,host,count", rows)
    assert "peak 430 per" in dedrift("bursts", path, code=2).out
    assert dedrift("bursts", path, "--where", "host=b").out.startswith("No episodes")


@pytest.mark.parametrize("spelled", ["1.400", '"1,400"'])
def test_a_count_with_a_thousands_mark(dedrift, spelled):
    path = write("ts,count", ((ts, spelled if n == 400 else n) for ts, n in COUNTS))
    assert "peak 1,400 per" in dedrift("bursts", path, code=2).out


def test_a_missing_count_is_not_a_zero(dedrift):
    rows = [(ts, "" if 10 < row < 50 else n) for row, (ts, n) in enumerate(COUNTS)]
    (spike,) = dedrift("bursts", write("ts,n", rows), "--json", code=2).json["episodes"]
    assert spike["background_rate"] * 300 == pytest.approx(23, abs=1)


def test_options_reach_the_detector(dedrift):
    path = write("ts", zip(STORMY))
    options = ["--scale", "sign", "--half-life", "13.3", "--ratio", 64, "--threshold", 5]
    result = dedrift("bursts", path, *options, "--json", code=2)
    assert list(result.json["options"].values())[2:] == ["sign", 13.3, 64, 5]
    dedrift("bursts", path, "--threshold", 100, "--interval", "10s")


def test_a_busy_stream_stamped_by_the_minute_is_quiet(dedrift):
    path = write("ts", ((START + 60 * (row // 1500),) for row in range(30_000)))
    assert dedrift("bursts", path).out == "No episodes in 30,000 rows, read every 2 minutes.\n"


def test_a_short_stream_is_inconclusive(dedrift):
    assert "Inconclusive" in dedrift("bursts", write("ts", zip(STILL[:9])), code=3).err


def test_a_stray_old_row_is_left_out_and_said_so(dedrift):
    path = write("ts", zip([*STILL[:2000], START, *STILL[2000:]]))
    assert "Left out 1 row" in dedrift("bursts", path).err


@pytest.mark.parametrize(
    ("header", "rows", "options", "message"),
    [
        ("ts", [], [], "has no rows"),
        (iso(START), zip(STILL), [], "has no header"),
        ("ts", zip(STILL[::-1]), [], "oldest first"),
        ("ts", zip([*STILL[:50], 2 * START, *STILL[50:]]), [], "in the future"),
        ("ts", zip([*STILL[:50], "soon"]), [], "line 52, ts: 'soon' is not a date"),
        ("ts,x", [(START, "a"), ("", "b")], [], "line 3: the row has no time stamp"),
        ("ts", [("01/02/2024 10:00",)], [], "--date-format"),
        ("day,opened,shut", [("2024-01-01", "10:00", "11:00")], [], "opened, shut. Name the one"),
        ("ts,n", [(START, -1)], [], "line 2, n: a count must be"),
        ("ts,n", [(START, "")], [], "has a count"),
        (
            "ts,value",
            [(START - 300, "#DIV/0!"), *COUNTS],
            [],
            "line 2, value: '#DIV/0!' is not a number",
        ),
        ("ts,problems", [COUNTS[row] for row in (0, 1, 4, 6, 13, 22)], [], "--count (problems)"),
        ("ts,value", COUNTS, ["--count", "valeu"], "Did you mean 'value'?"),
        ("ts,value", COUNTS, ["--half-life", "1s"], "half-life must be from 150"),
        ("ts,value", COUNTS, ["--plot", "out.txt"], ".png"),
    ],
)
def test_bad_input_is_named(dedrift, header, rows, options, message):
    assert message in dedrift("bursts", write(header, rows), *options, code=1).err


def test_the_plot_shows_every_part(dedrift):
    dedrift("bursts", write("ts", zip(STORMY), "$_$.csv"), "--plot", "out.svg", code=2)
    picture = Path("out.svg").read_text()
    assert all(
        f"<!-- {part} -->" in picture for part in ("rate", "background", "threshold", "burst")
    )


def test_a_long_trace_stays_small_and_keeps_its_peak():
    trace = Trace(BurstDetector(1))
    for ts in range(50_000):
        trace.add(ts, 99 if ts == 12_345 else 1, 1, 2)
    assert len(trace._points) <= 4000 and (12_345, 99, 1, 2) in trace._points.values()


def test_a_live_pipe_tells_the_start_and_the_end_at_once():
    command = [sys.executable, "-m", "dedrift", "bursts", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()

        def send(stamps):
            process.stdin.write("".join(f'{{"ts": {ts}}}\n' for ts in stamps))
            process.stdin.flush()
            return process.stdout.readline()

        try:
            assert send([*range(START, START + 600), *[START + 600] * 90]).startswith(
                "burst started"
            )
            assert send([START + 700]).startswith("burst from")
            process.stdin.close()
            assert process.wait() == 2
        finally:
            watchdog.cancel()


def test_ctrl_c_ends_a_pipe_with_what_is_still_going(dedrift, monkeypatch):
    class Interrupted(io.BufferedReader):
        def read1(self, size):
            if piece := super().read1(size):
                return piece
            raise KeyboardInterrupt

    data = Path(write("ts", zip(STORMY[STORMY < START + 615]))).read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Interrupted(io.BytesIO(data))))
    result = dedrift("bursts", "-", "--json", code=2)
    assert result.json["episodes"][0]["ongoing"] and "burst started" in result.err


def test_the_labelled_streams(dedrift, data):
    total = 0
    for name, windows in json.loads((data / "streams/windows.json").read_text()).items():
        path = data / "streams" / name
        total += score(path, windows, dedrift("bursts", path, "--json", code=2).json["episodes"])
    hit, labelled, alarmed, outside, _ = total
    assert labelled == 18 and hit >= 15 and alarmed <= 0.01 * outside


def test_steady_real_requests_are_quiet(dedrift, data):
    result = dedrift("bursts", data / "streams/AzureLLMInferenceTrace_conv.csv")
    assert result.out.startswith("No episodes in 19,366 rows")
