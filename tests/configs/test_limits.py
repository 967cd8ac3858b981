"""A configs file past the limits is refused before its sweeps are expanded."""

import subprocess
import sys
from collections import UserDict, UserList, deque

import numpy as np
import pytest

from selftrain import InputError
from selftrain.configs import parse_runs, read_runs, reader
from tests.support.cases import command, power_law, raw, write

SIGMAS = [1 + i / 100 for i in range(1000)]
SPECTRUM = {"kind": "spectrum", "eigenvalues": [1.0] * 10**5}


@pytest.fixture
def validated(monkeypatch):
    """The ids of the runs that are validated."""
    ids, validate = [], reader._validated
    monkeypatch.setattr(
        reader, "_validated", lambda run_id, *rest: ids.append(run_id) or validate(run_id, *rest)
    )
    return ids


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (raw(T=100, sweep={"sigma": SIGMAS, "seed": list(range(99))}), "9,999,000 or more rows"),
        (raw(sweep={"sigma": SIGMAS, "T": [9, 9999]}), "10,010,000 or more rows"),
        (raw(trials=2000, sweep={"sigma": SIGMAS, "igcv": [False, True]}), "8,004,000 or more rows"),
        (raw(p=10**5, signal=[1] * 30_000, sweep={"sigma": SIGMAS}), "list 30,001,000 eigenvalues"),
        (raw(sweep={"sigma": SIGMAS, "covariance.spikes": [[2], [2] * 30_000]}), "list 30,003,000 eigen"),
    ],
)
def test_a_sweep_is_measured_without_expanding_it(tmp_path, validated, entry, message):
    with pytest.raises(InputError, match=f"(?s){message}.*trails"):
        read_runs(write(tmp_path / "runs.json", {"big": entry | {"trails": "another fault"}}))
    assert len(validated) == 1


def test_a_sweep_over_a_long_spectrum_is_refused_under_a_memory_cap(tmp_path):
    resource = pytest.importorskip("resource")
    entry = raw(p=10**5, covariance=SPECTRUM, sweep={"sigma": SIGMAS, "seed": list(range(60))})
    done = subprocess.run(
        command("--configs", write(tmp_path / "runs.json", {"big": entry})),
        capture_output=True,
        text=True,
        preexec_fn=lambda: sys.platform == "linux" and resource.setrlimit(resource.RLIMIT_AS, (2**28, 2**28)),
    )
    assert (done.returncode, "list 6,000,060,000 eigenvalues" in done.stderr) == (2, True)


def test_a_file_at_the_limit_is_read(tmp_path, monkeypatch):
    path = write(tmp_path / "runs.json", {"a": raw(igcv=True, trials=5, sweep={"T": [0, 2], "n": [10, 20]})})
    monkeypatch.setattr(reader, "MAX_ROWS", 40)
    assert len(read_runs(path)) == 4
    monkeypatch.setattr(reader, "MAX_ROWS", 39)
    with pytest.raises(InputError, match="40 or more rows"):
        read_runs(path)


def test_a_limit_that_depends_on_the_engine_stops_the_reading_once_it_is_passed(tmp_path, validated):
    entry = raw(
        p=10**4, covariance=power_law(), signal=[1] * 10**4, T=2999, trials=1, sweep={"sigma": SIGMAS}
    )
    with pytest.raises(InputError, match="rounds times signal coordinates"):
        read_runs(write(tmp_path / "runs.json", {"a": entry}))
    assert len(validated) == 4


def test_a_fault_in_every_run_of_a_sweep_is_reported_once_and_early(tmp_path, validated):
    with pytest.raises(InputError) as refusal:
        read_runs(write(tmp_path / "runs.json", {"a": raw(trails=5, sweep={"sigma": SIGMAS})}))
    assert (str(refusal.value).count("trails"), len(validated)) == (1, reader.MOST_FAULTS)


def test_the_fields_of_a_signal_and_of_a_later_covariance_can_be_swept(tmp_path):
    grid = {"signal.alpha": [2], "covariance.alpha": [3], "covariance_fresh.alpha": [0.5]}
    entry = raw(covariance=power_law(), signal=power_law(), covariance_fresh=power_law(), sweep=grid)
    [(run_id, run)] = read_runs(write(tmp_path / "runs.json", {"a": entry})).items()
    assert run_id == "a_alpha3_covariance_fresh_alpha0.5_signal_alpha2"
    assert (run.signal.alpha, run.covariance.alpha, run.covariance_fresh.alpha) == (2, 3, 0.5)
    with pytest.raises(InputError, match="kind"):
        read_runs(write(tmp_path / "runs.json", {"a": raw(sweep={"signal.alpha": [1, 2]})}))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sweep": {"seed": range(10**9)}}, '"seed" has over 100,000 values'),
        ({"sweep": {"seed": range(10**30)}}, '"seed" has over 100,000 values'),
        ({"sweep": {"sigma": np.broadcast_to(1.0, 10**12)}}, '"sigma" has over 100,000 values'),
        ({"sweep": {"seed": range(10**5), "n": range(10**5)}}, "10,000,000,000 more runs"),
        ({"sweep": {"signal": [range(10**9)]}}, '"signal" has over 20,000,000 values'),
        ({"sweep": {"seed": [1]}, "signal": range(10**9)}, '"signal" has over 20,000,000 values'),
    ],
)
def test_a_long_sequence_from_python_is_refused_before_it_is_copied(fields, message):
    with pytest.raises(InputError, match=message):
        parse_runs(raw(**fields))


def test_a_swept_value_may_be_longer_than_a_sweep():
    signal = np.ones(reader.MAX_RUNS + 1)
    (run,) = parse_runs(raw(p=10**6, sweep={"signal": [signal]})).values()
    assert run.signal_length == len(signal)


@pytest.mark.parametrize("sequence", [UserList, deque, tuple, np.array])
def test_any_sequence_serves_as_a_list_in_a_sweep(sequence):
    """OmegaConf's lists and dicts, like UserList and UserDict, do not derive from the built-in ones."""

    def entry(sequence, mapping):
        grid = mapping({"rho": sequence([1.5, 2]), "covariance.spikes": sequence([sequence([9, 3])])})
        return mapping(raw(signal=sequence([1, 1]), sweep=grid))

    assert parse_runs(entry(sequence, UserDict)) == parse_runs(entry(list, dict))


def test_a_string_is_no_list_of_values():
    with pytest.raises(InputError, match='give "design" a list'):
        parse_runs(raw(sweep={"design": "reused"}))
