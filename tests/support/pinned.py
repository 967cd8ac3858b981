"""All that the reduced catalogue publishes, as text, which `dataset_card/refresh.py` stores."""

import re
from itertools import zip_longest

import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text

from selftrain import project
from selftrain.configs import expanded
from selftrain.experiments.report import SECTIONS, Report, report_on
from selftrain.experiments.section import Group
from selftrain.manifest import digest
from selftrain.packager import pages

FOLDER = project.ROOT / "tests/data/pinned"
NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[-+−]?\d+)?)")
ROUNDING_ERROR = 1e-11


def every_section(runs):
    """Even those whose conclusions so few trials do not bear out."""
    of = {
        kind: Group(r for label in kind.labels for r in runs if r.config.experiment == label)
        for kind in SECTIONS
    }
    return {kind.name: kind(its) for kind, its in of.items()}


def snapshot(tables, runs):
    sections = every_section(runs)
    report = Report(sections, {}, report_on(runs).claims)
    conclusions = [
        f"{name}: {conclusion}: {bool(holds)}"
        for name, section in sections.items()
        for conclusion, holds in section.conclusions().items()
    ]
    return pages.render(tables, report, project.OFFICIAL_REPO, "data-0") | {
        "checks.txt": "\n".join([*_checks(tables["checks"]), *conclusions, ""]),
        "figures.txt": "\n".join(
            [*(line for name in sections for line in _figure(name, sections[name])), ""]
        ),
        "catalogue.txt": digest(expanded(project.catalogue())).translate(
            str.maketrans("0123456789", "ghijklmnop")
        )
        + "\n",
    }


def _checks(table):
    """The claims' rows are in the report. Of the checks' many rows, each kind is counted and summed."""
    rows = table.to_pandas().query("kind == 'check'").fillna({"detail": ""})
    for key, alike in rows.groupby(["name", "verdict", "detail"], sort=False):
        sums = " ".join(f"{alike[column].sum():.3g}" for column in ("expected", "observed", "tolerance"))
        yield f"{' | '.join(key)} | {len(alike)} | {sums}"


def _figure(name, section):
    section.draw(figure := Figure())
    yield f"{name}: " + " | ".join(
        filter(None, (text.get_text() for text in figure.findobj(Text) if not text.get_text()[:1].isdigit()))
    )
    for line in (line for ax in figure.axes for line in ax.lines):
        x, y = np.nansum(line.get_xydata(), axis=0)
        yield f"  {line.get_color()} {line.get_marker()} {line.get_linestyle()} {x:.3g} {y:.3g}"


def differing_lines(ours, pinned):
    """Words and whole numbers must be the same. Another BLAS kernel may move a decimal's last digit."""
    pairs = zip_longest(ours.splitlines(), pinned.splitlines(), fillvalue="")
    return [pair for pair in pairs if not _same(*map(NUMBER.split, pair))]


def _same(ours, pinned):
    return ours[::2] == pinned[::2] and all(map(_same_number, ours[1::2], pinned[1::2]))


def _same_number(ours, pinned):
    one, other = (float(text.replace("−", "-")) for text in (ours, pinned))
    digits, _, exponent = pinned.replace("−", "-").partition("e")
    last_digit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2])) if "." in digits else 0
    return abs(one - other) <= 1.01 * last_digit or max(one, other) < ROUNDING_ERROR
