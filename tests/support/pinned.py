"""All that the reduced catalogue publishes, as text, which `dataset_card/refresh.py` stores."""

import re
from itertools import zip_longest

import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text

from selftrain import project
from selftrain.configs import expanded
from selftrain.experiments.report import SECTIONS, Report, report_on
from selftrain.manifest import digest
from selftrain.packager import pages

FOLDER = project.ROOT / "tests/data/pinned"
NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[-+−]?\d+)?)")
ROUNDING_ERROR = 1e-11


def every_section(runs):
    """Even those whose conclusions so few trials do not bear out."""
    return {kind.name: kind({run.run_id: run for run in runs}) for kind in SECTIONS}


def pages_with_every_section(tables, runs, sections):
    return pages.render(tables, Report(sections, {}, report_on(runs).claims), project.OFFICIAL_REPO, "data-0")


def snapshot(tables, runs):
    sections = every_section(runs)
    conclusions = [
        f"{name}: {conclusion}: {all(each.holds for each in findings)}"
        for name, section in sections.items()
        for conclusion, findings in section.conclusions().items()
    ]
    return pages_with_every_section(tables, runs, sections) | {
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
    return ours[::2] == pinned[::2] and all(map(_same_number, ours[1::2], pinned[1::2], strict=True))


def _same_number(ours, pinned):
    one, other = (float(text.replace("−", "-")) for text in (ours, pinned))
    digits, _, exponent = pinned.replace("−", "-").partition("e")
    last_digit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2])) if "." in digits else 0
    return abs(one - other) <= 1.01 * last_digit or max(one, other) < ROUNDING_ERROR
