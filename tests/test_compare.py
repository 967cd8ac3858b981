"""`--logbook`: reading someone else's CSV of results, and comparing it with a build."""

import tracemalloc

import pyarrow as pa
import pytest

from selftrain import CheckError, InputError
from selftrain.compare import Comparison
from tests.support.cases import config, raw, released

RUNS = {"first": config(T=1), "mine": config(T=3)}
TRAJECTORIES = {
    "run_id": ["first"] * 2 + ["mine"] * 4,
    "t": [0, 1, 0, 1, 2, 3],
    "sim_risk": [9.0, 8.0, 1.0, 0.75, 0.5, 0.25],
    "sim_std": [None, None, 0.1, 0.1, 0.1, 0.1],
    "theory_R": [9.0, 8.0, 1.1, 0.8, 0.6, 0.3],
    "closed_form_R": [9.0, 8.0, 1.2, 0.9, 0.7, 0.4],
}


@pytest.fixture
def compare(tmp_path):
    def report(content):
        (tmp_path / "theirs.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return Comparison(tmp_path / "theirs.csv", RUNS).report({"trajectories": pa.table(TRAJECTORIES)})

    return report


def test_a_build_prints_the_comparison(build, tmp_path):
    (tmp_path / "theirs.csv").write_text("run_id,t,sim_risk\na,1,1000\n")
    status, said = build({"a": raw()}, "--logbook", "theirs.csv")
    assert (status, 'sim_risk: 999 at run "a", round 1 (theirs 1000, ours 0.' in said) == (0, True)


def test_a_file_that_matches_nothing_fails_before_computing(build, tmp_path):
    (tmp_path / "theirs.csv").write_text("run_id,t,sim_risk\nother,0,1\n")
    assert build({"a": raw()}, "--logbook", "theirs.csv")[0] == 1
    assert not (tmp_path / "cache").exists()


def test_every_row_and_column_is_accounted_for(compare):
    rows = ["mine,0,1.5,,x", "# a remark", "mine,4,1,,", "mine,3,-1,,", "other,0,1,,", "first,1,8.25,2,"]
    assert compare("\n".join(["run_id,t,sim_risk,sim_std,note", *rows])).splitlines() == [
        "3 rows of the logbook match this build, and 2 do not. The worst deviations:",
        '  sim_risk: 1.25 at run "mine", round 3 (theirs -1, ours 0.25)',
        '  sim_risk: 0.5 at run "mine", round 0 (theirs 1.5, ours 1)',
        '  sim_risk: 0.25 at run "first", round 1 (theirs 8.25, ours 8)',
        "Values of sim_std not compared, as this build has none there: 1",
        "The first rows that match nothing:",
        '  line 4: run "mine", round 4',
        '  line 6: run "other", round 0',
        "Lines skipped, as they start with #: 1",
        "Columns not compared: note",
    ]


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        (
            [1.2, 0.9, 0.7, 0.4],
            "follows our closed_form_R, the paper's formula: that is the nearer in 4 of 4",
        ),
        ([1.1, 0.81, 0.6, 0.3], "follows our theory_R, the theory at the run's own n"),
        ([1.2, 0.9, 0.6, 0.3], "follows neither"),
        ([], "No row tells"),
    ],
)
def test_a_theory_column_is_compared_with_both_of_ours(compare, values, verdict):
    rows = "".join(f"mine,{t},{value}\n" for t, value in enumerate(values))
    said = compare(f"run_id,t,theory_R\nfirst,0,9.5\n{rows}")
    assert verdict in said
    assert 'theory_R: 0.5 at run "first"' in said
    assert 'theory_R against closed_form_R: 0.5 at run "first"' in said


def test_the_theory_of_a_format_1_dataset_is_seen_to_be_the_papers_formula(cli, tmp_path):
    old = released(1, tmp_path / "old")
    status, said = cli("--configs", old / "configs.json", "--logbook", old / "trajectories.csv")
    assert (status, "Their theory_R follows our closed_form_R" in said) == (0, True), said


@pytest.mark.parametrize("row", ["first,0,1,", "mine,0,,1"])
def test_values_only_where_the_build_has_none_fail(compare, row):
    with pytest.raises(CheckError, match="only where this build has nulls"):
        compare(f"run_id,t,sim_std,igcv\n{row}")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffrun_id,t,sim_risk\r\nmine,1,0.5\r\n",
        "sep=;\nrun_id;t;sim_risk\nmine;1;0,5\n;;\n",
        "My results\n\nRun ID\tT\tSim Risk\t\n mine \t1.0\t5E-01\t\n",
        ',"run_id","t","sim_risk","sim_std"\r0,"mine","1","0.5",#N/A\r',
        '"My" results, by run id, and t\nt | sim_risk | run-id\n1 | 0.5 | "mine" \n',
        "# keys, run_id, t\nrun_id;t;sim_risk;a, long, name, here\nmine;1;0.5;x\n",
        'run_id,t,sim_risk,"a\nnote"\nmine,1,0.5,"two lines,\nwith 1, 2 or ""more"" commas"\n',
        'note,run_id,t,sim_risk\n"two\nlines",mine,1,0.5\n',
        'run_id,t,sim_risk,note\nmine,1,0.5,a 5" screen\n',
    ],
)
def test_a_file_reads_as_spreadsheets_save_it(compare, text):
    assert compare(text).splitlines()[:2] == [
        "1 rows of the logbook match this build, and 0 do not. The worst deviations:",
        '  sim_risk: 0.25 at run "mine", round 1 (theirs 0.5, ours 0.75)',
    ]


@pytest.mark.parametrize("missing", ["", "NA", "NaN", "-nan", "+NAN", "-nan(ind)"])
def test_a_missing_value_is_not_compared(compare, missing):
    assert compare(f"run_id,t,sim_risk\nmine,0,1.5\nmine,1,{missing}").splitlines()[1:] == [
        '  sim_risk: 0.5 at run "mine", round 0 (theirs 1.5, ours 1)'
    ]


@pytest.mark.parametrize(
    "text",
    [
        'run_id,t,sim_risk,note\nmine,0,1,\nmine,1,1,"better\nmine,2,1,best\nmine,3,75,worse\n',
        'run_id,t,sim_risk,note\nmine,0,1,same\nmine,1,1,"\nmine,2,75,"\nmine,3,1,\n',
        'note;run_id;t;sim_risk\n;mine;0;1\n"a;mine;1;75\nb";mine;2;1\n',
        'run_id,t,sim_risk\nmine,0,1\n# so, "what\nmine,1,75\n',
        'run_id,t,sim_risk,note\nmine,0,1,\nmine,1,1,"better\n' + "mine,2,1,\n" * 20_000,
    ],
    ids=["unclosed", "ditto marks", "first column", "in a comment", "long file"],
)
def test_a_stray_quote_never_swallows_rows(compare, text):
    with pytest.raises(InputError, match=r"line 3: .*quote"):
        compare(text)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("run_id,t,sim_risk\nmine,1,1".encode("utf-16"), "UTF-8"),
        ("", "run_id and t"),
        ("run,round,sim_risk\nmine,1,1", "run_id and t"),
        ("run_id,t,risk\nmine,1,1", "no column to compare"),
        ("run_id,t,sim_risk,Sim Risk\nmine,1,1,2", "two columns named sim_risk"),
        ("run_id,t,sim_risk\nmine,1,0,5", "line 2: 4 cells"),
        ("run_id,t,sim_risk\nmine,1.5,1", "line 2: t is '1.5'"),
        ('run_id,t,sim_risk\nmine,1,"1,234"', "line 2: sim_risk is '1,234'"),
        ("run_id,t,sim_risk\nmine,1,1\nmine,1,2", "line 3: mine has other values"),
        ("run_id,t,sim_risk\nmine,1,1\n,2,2", "line 3: run_id is empty"),
    ],
)
def test_an_ambiguous_file_names_the_cause(compare, content, message):
    with pytest.raises(InputError, match=message):
        compare(content)


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr("selftrain.compare.CHUNK", 10_000)
    path = tmp_path / "theirs.csv"
    path.write_text("run_id,t,sim_risk,note\n" + f"mine,0,1,{'x' * 1000}\n" * 5000)
    tracemalloc.start()
    Comparison(path, RUNS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5
