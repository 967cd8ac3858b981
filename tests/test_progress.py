"""Bars show on a terminal, for work that lasts, and nowhere else."""

import io
import sys
import threading

from selftrain import progress


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.drawn = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        if "Checking" in text:
            self.drawn.set()
        return super().write(text)


def test_a_bar_shows_during_one_long_step(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(progress, "TICK_SECONDS", 0.01)
    for _ in progress.progress(["only"], "Checking"):
        assert terminal.drawn.wait(30)
    assert "Checking   0%" in terminal.getvalue()


def test_quick_work_shows_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "QUIET_SECONDS", 600)
    assert list(progress.progress(iter("abc"), "Checking")) == ["a", "b", "c"]
    assert terminal.getvalue() == ""


def test_a_log_file_gets_no_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert list(progress.progress(range(3), "Checking")) == [0, 1, 2]
    assert capsys.readouterr().err == ""
