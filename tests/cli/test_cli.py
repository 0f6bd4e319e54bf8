import subprocess
import sys
from pathlib import Path

import pytest

import dedrift as package
from tests.histories import MODES, check, configure, cycle, feed, finish, refuses, spawn, write


def test_the_demo_catches_its_regression_and_writes_both_reports(dedrift, tmp_path):
    dedrift("sim", "--cycles", 2)
    code, out, err = finish(spawn("demo", "--project", tmp_path))
    assert (code, err) == (0, "")
    assert out.index("OK at cycle") < out.index("DRIFT at cycle")
    assert "model changed from support-1 to support-2" in out
    assert all("refusal" in (tmp_path / f"report.{kind}").read_text() for kind in ("md", "html"))


@pytest.mark.parametrize("arguments", ["nonsense", "check --nonsense", "log", "log x --map y"])
def test_a_usage_error_exits_1_so_that_it_cannot_read_as_drift(dedrift, arguments):
    assert "Error" in dedrift(*arguments.split(), code=1).err


def test_version(dedrift):
    assert package.__version__ in dedrift("--version").out


def loaded_by(*arguments):
    script = "import sys; from dedrift.cli import run; run(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    return set(done.stdout.splitlines()[-1].split())


def test_routine_commands_load_nothing_heavy(dedrift):
    dedrift("sim", "--cycles", 5)
    dedrift("baseline", "set", "--first", 3)
    assert not {"numpy", "pydantic", "rich"} & loaded_by("--help")
    heavy = {"scipy", "rich", "matplotlib", "openai", "jsonschema", "yaml", "requests"}
    assert not heavy & loaded_by("check", "--inference", "anytime")


def test_outside_a_project_nothing_is_created(dedrift):
    assert "dedrift init" in dedrift("check", code=1).err
    assert list(Path().iterdir()) == []


def test_init_never_overwrites(dedrift):
    configure("[project]\nname = 'mine'")
    assert "Kept dedrift.toml" in dedrift("init").out
    assert "Wrote" not in dedrift("init").out
    assert dedrift("status").out.startswith("mine: 0 cycles")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[detection]\nfdr = 0.1", "unknown key 'detection.fdr'. Did you mean 'detection.fdr_q'?"),
        ("alpha = 0.1", "Did you mean 'anytime.alpha'?"),
        ("[anytime]\nrate_model = 'twosamples'", "Did you mean 'twosample'?"),
        ("[anytime]\nalpha = 5", "anytime.alpha: input should be less than 1"),
        ("[anytime]\nrate_model = 'frozen_cp'\nalpha = 0.01", "gamma_total must be below alpha"),
        ("[signatures]\nignore = ['latency']", "Did you mean 'latency_ms'?"),
        ("[materiality.signatures]\nrefusals = 5", "Did you mean 'refusal'?"),
        ("[detection]\nstale_after = 'soon'", "not a duration"),
        ("[project\n", "line 1"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_config_names_the_file_the_key_and_the_nearest_spelling(dedrift, text, expected):
    configure(text)
    error = dedrift("status", code=1).err
    assert "dedrift.toml" in error
    assert expected in error


def test_sim_is_seeded_continues_itself_and_keeps_out_of_real_projects(dedrift):
    dedrift("sim", "--cycles", 4, "--seed", 3, "--project", "a")
    for _ in range(2):
        dedrift("sim", "--cycles", 2, "--seed", 3, "--project", "b")
    assert dedrift("export", "--project", "a").out == dedrift("export", "--project", "b").out
    feed(dedrift, 1)
    assert "real records" in dedrift("sim", "--cycles", 2, code=1).err
    assert "real records" in dedrift("demo", "--project", ".", code=1).err


def test_the_python_api_takes_each_record_as_it_was_when_handed_over(tmp_path):
    def rows():
        row = {"cycle_id": "a", "canary_id": "q", "config": {}}
        for number in range(5):
            row["config"]["n"] = number
            yield row

    project = package.Project(tmp_path)
    project.log_records(rows())
    assert [record["config"]["n"] for record in project.export()] == [0, 1, 2, 3, 4]


def test_the_python_api_mirrors_the_commands(dedrift):
    project = package.Project(".")
    assert project.log(write(r for n in range(1, 9) for r in cycle(n))).added == 8 * 63
    assert project.set_baseline(first=3).grants[0].cycles == ("c001", "c002", "c003")
    project.log_records(r for n in (9, 10, 11) for r in cycle(n, refuses("faq-1")))
    for mode in MODES:
        result = project.check(mode)
        assert result.verdict == list(project.replay(mode))[-1].verdict == "drift"
        assert len(result.findings) == len(check(dedrift, mode, code=2)["findings"])
    assert project.compare(["c001", "c002"], "c011").verdict == "drift"
    assert project.report() == dedrift("report").out
    assert project.ack(project.incidents()[0].id).state == "acknowledged"
    assert project.status().cycles == len({row.cycle for row in project.signatures()}) == 11
    with pytest.raises(package.DedriftError, match="record 1"):
        project.log_records([{"cycle_id": "x"}])
    with pytest.raises(package.DedriftError, match="inference"):
        project.check("sometimes")


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda project: project.release(2), "name"),
        (lambda project: project.set_baseline(first=3, reason=None), "reason"),
        (lambda project: project.set_baseline([1, 2]), "cycles"),
        (lambda project: project.ack("INC-1", by=0), "by"),
        (lambda project: project.run(candidate=5), "candidate"),
        (lambda project: project.log("log.jsonl", cycle=5), "cycle"),
        (lambda project: project.report(since=7), "since"),
        (lambda project: project.draft_suite(["a"]), "files"),
        (lambda project: project.draft_suite("a", size=2.0), "size"),
        (lambda project: project.backup(None), "file"),
    ],
)
def test_the_python_api_refuses_an_argument_of_another_type(dedrift, call, name):
    with pytest.raises(package.DedriftError, match=f"^{name} must be "):
        call(package.Project())


def test_status_gives_a_line_for_each_project_and_the_worst_exit_code(dedrift):
    for name, options in (("calm", ()), ("broken", ("--change-cycle", 8)), ("torn", ())):
        dedrift("sim", "--cycles", 12, "--canaries", 6, *options, "--project", name)
        dedrift("baseline", "set", "--first", 3, "--project", name)
    dedrift("check", "--project", "calm")
    dedrift("init", "--project", "new")
    Path("torn/.dedrift/state.db").write_text("torn" * 999)
    before = Path("broken/.dedrift/state.db").read_bytes()
    names = "torn", "calm", "absent", "new", "broken"
    lines = dedrift("status", *names, code=2).out.splitlines()
    assert [line.split()[0] for line in lines] == ["ERROR", "OK", "ERROR", "INCONCLUSIVE", "DRIFT"]
    assert "Not yet checked: refusal rose" in lines[-1]
    listed = dedrift("status", "--json", *names[:4], code=1).json
    assert [(one["directory"], one["verdict"].upper()) for one in listed] == [
        (name, line.split()[0]) for name, line in zip(names[:4], lines, strict=False)
    ]
    dedrift("status", "calm", "new", code=3)
    dedrift("status", "calm")
    dedrift("status", "--project", "broken")
    assert Path("broken/.dedrift/state.db").read_bytes() == before
