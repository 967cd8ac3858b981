"""The card and the report: what they say is pinned, short, and linked to files that exist."""

import re
from functools import partial

import datasets
import numpy as np
import pytest

import selftrain
from selftrain import project
from selftrain.experiments.report import MOST_FIGURES, SECTIONS
from selftrain.tables.layouts import LAYOUTS
from tests.support import pinned
from tests.support.cases import raw


def test_what_is_published_is_what_was_pinned_with_the_committed_card(published):
    for name, text in pinned.snapshot(*published).items():
        changed = pinned.differing_lines(text, (pinned.FOLDER / name).read_text("utf-8"))
        assert not changed, f"if this change to {name} is meant, run python dataset_card/refresh.py"


@pytest.mark.parametrize(
    ("ours", "same"),
    [
        ("1,560 runs at 0.632 ± 0.002, to 3e-15", True),
        ("1,561 runs at 0.631 ± 0.002, to 2e-15", False),
        ("1,560 runs at 0.633 ± 0.002, to 2e-15", False),
        ("1,560 fits at 0.631 ± 0.002, to 2e-15", False),
        ("1,560 runs at 0.631 ± 0.002, to 2e-9", False),
        ("", False),
    ],
)
def test_the_pins_allow_for_rounding_alone(ours, same):
    assert (not pinned.differing_lines(ours, "1,560 runs at 0.631 ± 0.002, to 2e-15")) == same


@pytest.mark.parametrize(("page", "most"), [("README.md", 1200), ("REPORT.md", 4000)])
def test_the_committed_pages_are_short(page, most):
    text = (project.TEMPLATES / page).read_text("utf-8").split("\n---\n", 1)[-1]
    assert len(re.sub(r"<details>.*?</details>", "", text, flags=re.DOTALL).split()) <= most


def test_no_build_has_the_ten_figures_that_make_the_hub_list_an_image_dataset(build, cli, tmp_path):
    assert build({f"run{i}": raw(experiment=f"mine{i}", T=1) for i in range(10)})[0] == 0
    assert len(list((tmp_path / "out").rglob("*.png"))) == 9
    assert "| `run9` |" in (tmp_path / "out/REPORT.md").read_text("utf-8")
    assert cli("--verify", "out")[0] == 0


def test_every_section_has_room_for_its_figure():
    assert len(SECTIONS) <= MOST_FIGURES


def test_the_pages_show_every_figure_and_column(reduced):
    card, report = ((reduced / name).read_text("utf-8") for name in ("README.md", "REPORT.md"))
    assert set(re.findall(r"\]\(plots/(.*)\)", report)) == {
        path.name for path in (reduced / "plots").iterdir()
    }
    assert all(f"| `{column.name}` |" in card for layout in LAYOUTS.values() for column in layout.columns)
    assert "tags: [tabular" in card
    assert not re.search(r"\b(nan|None|inf)\b", card + report)


@pytest.mark.parametrize("page", ["README.md", "REPORT.md"])
def test_githubs_markdown_leaves_the_formulas_as_they_are(page):
    """It drops a backslash before punctuation, escapes < and >, and takes paired asterisks for emphasis."""
    formulas = re.findall(r"\$\$(.*?)\$\$", (project.TEMPLATES / page).read_text("utf-8"), re.DOTALL)
    assert [formula for formula in formulas if re.search(r"\\[^A-Za-z]|[*<>&]|\W_", formula)] == []


def test_every_number_on_the_card_follows_from_the_lines_that_it_gives(reduced, published):
    tables, runs = published
    card = pinned.pages_with_every_section(tables, runs, pinned.every_section(runs))["README.md"]
    (block,) = re.findall(r"Recompute the numbers.*?```python\n(.*?)```", card, re.DOTALL)
    load = partial(datasets.load_dataset, keep_in_memory=True)
    names = {"repo": str(reduced), "load_dataset": load, "np": np, "selftrain": selftrain}
    names["curves"] = tables["trajectories"].to_pandas()
    exec(block, names)
    computed = np.hstack(list(names["numbers"].values())).tolist()

    prose = card.split("\n---\n", 1)[1].split("## Licence")[0]
    prose = re.sub(
        r"<details>.*?</details>|```.*?```|`.*?`|\]\(.*?\)|## Tables.*?(?=## How)", "", prose, flags=re.S
    )
    prose = re.sub(r"\b[snρσ] = [\d,.]*\d|[Rr]ound 0|size 1", "", prose)  # settings and definitions
    printed = re.findall(r"(\d[\d,]*(?:\.\d+)?)(%?)", prose)

    def rounds_to(value, text, percent):
        value, digits = value * (100 if percent else 1), text.replace(",", "")
        if len(digits.strip("0.")) <= 2 and float(f"{value:.2g}") == float(digits):
            return True
        return f"{value:.{len(digits.partition('.')[2])}f}" == digits

    assert len(printed) > 15
    assert [each for each in printed if not any(rounds_to(value, *each) for value in computed)] == []
    assert [value for value in computed if not any(rounds_to(value, *each) for each in printed)] == []


def broken_links(pages):
    links = (
        (page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    )
    return [(page.name, link) for page, link in links if not (page.parent / link).exists()]


def test_every_link_in_a_dataset_and_in_the_manual_leads_to_a_file(reduced):
    assert {page.name for page in (reduced / "source/docs").iterdir()} == {
        page.name for page in (project.ROOT / "docs").glob("*.md")
    }
    pages = list(reduced.rglob("*.md"))
    for folder in ("", "docs", "dataset_card"):
        pages += (project.ROOT / folder).glob("*.md")
    assert not broken_links(pages)
