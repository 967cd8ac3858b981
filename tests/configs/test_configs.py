"""Reading configs: what is accepted, what is refused, and how quickly."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from selftrain import InputError, project
from selftrain.configs import Config, expanded, filled_in, read_runs
from tests.support.cases import command, config, power_law, raw, spiked, write


@pytest.mark.parametrize(("n", "rho", "p"), [(500, 2, 1000), (5, 2.5, 13), (100, 1.045, 105), (7, 1.5, 11)])
def test_p_is_rho_n_with_halves_up(n, rho, p):
    run = config(n=n, rho=rho)
    assert (run.p, run.rho) == (p, p / n)


@pytest.mark.parametrize(
    ("fields", "engine"),
    [
        ({}, "spiked"),
        ({"n": 10**6}, "spiked"),
        ({"n": 500, "ridge": 1}, "bidiagonal"),
        ({"n": 500, "covariance": power_law()}, "matrix_free"),
        ({"n": 20, "covariance": power_law()}, "dense"),
        ({"n": 500, "covariance": spiked(*[1e6] * 500)}, "dense"),
        ({"igcv": True}, "dense"),
        ({"covariates": "student_t"}, "dense"),
    ],
)
def test_auto_picks_the_fastest_exact_engine(fields, engine):
    assert config(**fields).engine == engine


BAD = [
    ({"sigam": 1}, 'sigam: is not a field; did you mean "sigma"?'),
    (
        {"covariance": {"kind": "spiked", "spike": [2]}},
        'covariance.spike: is not a field; did you mean "spikes"?',
    ),
    ({"covariance": "spiked"}, "covariance: is 'spiked'; make it an object"),
    ({"sigma": float("nan")}, "sigma: is nan; make it a finite number"),
    ({"n": "500"}, "n: is '500'; make it a whole number"),
    ({"n": True}, "n: is True"),
    ({"trials": 2.5}, "trials: is 2.5"),
    ({"seed": 2**53}, "seed: is 9007199254740992; make it less than"),
    ({"rho": 2, "p": 900, "n": 500}, "p: rho 2.0 and p 900 disagree for n 500; drop one, or set p to 1000"),
    ({"rho": None}, "p: give p or rho"),
    ({"signal": [1] * 201}, "signal: 201 coordinates do not fit in p 200"),
    ({"covariance": spiked(3, 0)}, "covariance.spikes[1]: is 0; make it greater than 0"),
    ({"covariance": {"kind": "spectrum", "eigenvalues": [1, 2]}}, "covariance: 2 eigenvalues for p 200"),
    ({"covariance": power_law(50)}, "covariance: eigenvalues from 10^-115"),
    ({"engine": "spiked", "ridge": 1}, "engine: spiked cannot sample this run"),
    ({"engine": "matrix_free", "igcv": True}, "engine: matrix_free cannot sample this run"),
    ({"rho": 1, "sigma": 0}, "ridge: a ridgeless run with p 100 and n 100 has no stable fit"),
    ({"p": 101}, "ridge: a ridgeless run with p 101 and n 100 has an infinite mean risk"),
    ({"n_fresh": 199, "pseudo_label_sigma": 1}, "ridge: a ridgeless run with p 200 and n_fresh 199"),
    ({"spikes": [2]}, 'spikes: is not a field; did you mean "covariance.spikes"?'),
    ({"sweep": {"rho": 2}}, 'sweep: give "rho" a list'),
    ({"experiment": "$x$"}, "experiment: use 1 to 200 ASCII"),
]


def test_every_fault_is_reported_at_once_with_its_run_field_and_mend(build, tmp_path):
    status, said = build({f"run{i}": raw(**fields) for i, (fields, _) in enumerate(BAD)})
    assert status == 2
    for i, (_, message) in enumerate(BAD):
        assert f'run "run{i}": {message}' in said
    assert [path.name for path in tmp_path.iterdir()] == ["runs.json"]


def test_one_run_shows_all_its_faults():
    with pytest.raises(InputError) as caught:
        config(trails=3, seed=-1, signal=[1] * 300)
    assert len(str(caught.value).splitlines()) == 4


@pytest.mark.parametrize(
    "run_id", ["**bold**", "a|b", "$x$", "../up", "=1+1", "-1", "", "a\nb", "_x", "日本語"]
)
def test_ids_that_would_not_stay_text_are_refused(build, run_id):
    status, said = build({run_id: raw()})
    assert (status, "id: use 1 to 200 ASCII" in said) == (2, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n "a": {"n": 5,}\n}', "line 2, column"),
        ('{"a": {}, "a": {}}', 'run "a": this id is used twice'),
        ('{"a": {"n": 1, "n": 2}}', "n: is given twice"),
        ("[]", "holds no runs"),
        (json.dumps(raw()), "keyed by run id"),
        ('{"a": 3}', "make it an object of fields"),
        ("[" * 10**5, "is not JSON"),
    ],
    ids=range(7),
)
def test_broken_files_name_the_cause(tmp_path, text, message):
    (tmp_path / "runs.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_runs(tmp_path / "runs.json")


def test_a_file_as_windows_saves_it_reads_as_a_clean_one(tmp_path):
    text = json.dumps({"a": raw(n=500, trials=100_000)}, indent=1)
    messy = text.replace("500", "500.0").replace("100000", "1e5").replace("\n", "\r\n")
    (tmp_path / "runs.json").write_bytes(messy.encode("utf-8-sig"))
    assert read_runs(tmp_path / "runs.json") == {"a": config(n=500, trials=100_000)}


def test_numpy_values_are_accepted():
    assert config(n=np.int64(100), signal=np.ones(1), sigma=np.float32(1), igcv=np.False_) == config()


def test_a_sweep_keeps_its_ids_and_seeds_as_it_grows(tmp_path):
    small = read_runs(write(tmp_path / "a", {"s": raw(sweep={"rho": [1.5, 2], "covariance.spikes": [[5]]})}))
    large = read_runs(
        write(tmp_path / "b", {"s": raw(sweep={"covariance.spikes": [[9, 3], [5.0]], "rho": [3, 2.0, 1.5]})})
    )
    assert list(small) == ["s_spikes5_rho1.5", "s_spikes5_rho2"]
    assert small.items() <= large.items()
    assert large["s_spikes9-3_rho3"].spikes == (9, 3)
    assert len({run.seed for run in large.values()}) == 6


def test_sweeps_that_collide_are_refused(tmp_path):
    with pytest.raises(InputError, match="s_rho2 is made twice"):
        read_runs(write(tmp_path / "a", {"s_rho2": raw(), "s": raw(sweep={"rho": [2]})}))


def test_the_expanded_catalogue_is_valid_input_for_the_same_runs(tmp_path):
    runs = read_runs(project.CONFIGS)
    assert read_runs(write(tmp_path / "configs.json", expanded(runs))) == runs


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--only", "nothing*"], "matches no run"),
        (["--configs", "absent.json"], "cannot read absent.json"),
        (["--only", "logbook", "--only", "nothing"], '"nothing" matches no run'),
        (["--jobs", "0"], "--jobs"),
        (["--scheduler", ""], "give --scheduler a value"),
        (["--dry-run"], "add --push"),
        (["--push", "--only", "u_shape*"], "leave out --only, or say where to push it with --repo-id"),
        (["--push", "--configs", "mine.json"], "--repo-id"),
        (["--verify", "out", "--push"], "builds nothing"),
        (["--predict", "spike=2", "--push"], "--predict builds nothing; drop --push"),
        (["--verify", "absent"], "is no folder"),
        (["--cache-dir", "out/cache"], "inside --out"),
    ],
)
def test_bad_flags(cli, flags, message):
    status, said = cli(*flags)
    assert (status, message in said) == (2, True)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"n": 10**5, "engine": "dense"}, "GB, past the limit"),
        ({"sweep": {name: list(range(1, 1001)) for name in ("n", "T", "seed")}}, "1,000,000,000 more runs"),
        ({"trials": 10**9, "ridge": 1, "T": 10_000}, "core-days"),
        ({"trials": 10**7, "igcv": True}, "rows are past the limit"),
    ],
)
def test_work_past_the_limits_is_refused_under_a_memory_cap(tmp_path, fields, message):
    resource = pytest.importorskip("resource")
    done = subprocess.run(
        command("--configs", write(tmp_path / "runs.json", {"big": raw(**fields)})),
        capture_output=True,
        text=True,
        preexec_fn=lambda: sys.platform == "linux" and resource.setrlimit(resource.RLIMIT_AS, (2**28, 2**28)),
    )
    assert (done.returncode, message in done.stderr) == (2, True)


@pytest.mark.parametrize("flags", [["--help"], ["--only", "nothing"]])
def test_help_and_config_errors_load_nothing_heavy(flags):
    python, *rest = command(*flags)
    imports = subprocess.run([python, "-X", "importtime", *rest], capture_output=True, text=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "selftrain.cli" in loaded
    assert not loaded & {"numpy", "scipy", "pyarrow", "matplotlib", "datasets", "huggingface_hub", "joblib"}


COPIES = {
    "copy": lambda run, update: run.model_copy(update=update),
    "dump": lambda run, update: Config(**run.model_dump() | update),
    "JSON": lambda run, update: Config(**json.loads(run.model_dump_json()) | update),
    "dict": lambda run, update: Config(**dict(run) | update),
    "pickle": lambda run, update: pickle.loads(pickle.dumps(run)).model_copy(update=update),
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize(
    ("fields", "update"),
    [
        ({}, {"n": 400, "p": 800}),
        ({"rho": 1.045}, {"n": 1000}),
        ({"p": 200}, {"n": 50}),
        ({}, {"ridge": 0.1, "igcv": True}),
        ({"n_fresh": 100, "engine": "dense"}, {"n": 150}),
        ({"ridge_fresh": 0, "covariance_fresh": spiked(25)}, {"ridge": 1, "covariance": spiked(4)}),
    ],
    ids=str,
)
def test_a_changed_copy_is_the_config_of_the_changed_fields(copy, fields, update):
    assert filled_in(copy(Config(**raw(**fields)), update)) == filled_in(Config(**raw(**fields) | update))


def test_a_copy_is_checked():
    with pytest.raises(ValueError, match="disagree"):
        config().model_copy(update={"p": 900})
