"""Bars show on a terminal, for work that lasts, and nowhere else."""

from selftrain import progress


def test_a_bar_shows_during_one_long_step(terminal):
    with terminal:
        for _ in progress.progress(["only"], "Checking"):
            assert terminal.shows("Checking   0%")


def test_quick_work_shows_nothing(terminal, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 600)
    with terminal:
        assert list(progress.progress(iter("abc"), "Checking")) == ["a", "b", "c"]
    assert terminal.getvalue() == ""


def test_a_log_file_gets_no_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert list(progress.progress(range(3), "Checking")) == [0, 1, 2]
    assert capsys.readouterr().err == ""
