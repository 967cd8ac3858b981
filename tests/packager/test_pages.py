"""The card and the report: what they say is pinned, short, and linked to files that exist."""

import re

import pytest

from selftrain import project
from selftrain.tables.layouts import LAYOUTS
from tests.support import pinned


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


def test_the_hub_would_not_take_the_figures_for_an_image_dataset():
    assert len(list((project.ROOT / "plots").iterdir())) < 10


def test_the_pages_show_every_figure_and_column(reduced):
    card, report = ((reduced / name).read_text("utf-8") for name in ("README.md", "REPORT.md"))
    assert set(re.findall(r"\]\(plots/(.*)\)", report)) == {
        path.name for path in (reduced / "plots").iterdir()
    }
    assert all(f"| `{column.name}` |" in card for layout in LAYOUTS.values() for column in layout.columns)
    assert "tags: [tabular" in card
    assert not re.search(r"\b(nan|None|inf)\b", card + report)


def broken_links(pages):
    links = (
        (page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    )
    return [(page.name, link) for page, link in links if not (page.parent / link).exists()]


def test_every_link_in_a_dataset_and_in_the_manual_leads_to_a_file(reduced):
    pages = list(reduced.rglob("*.md"))
    assert len(pages) > 3
    for folder in ("", "docs", "dataset_card"):
        pages += (project.ROOT / folder).glob("*.md")
    assert not broken_links(pages)
