"""CITATION.cff describes this very release."""

import yaml

from selftrain import __version__, project


def test_the_citation_names_this_version_and_the_official_dataset():
    citation = yaml.safe_load((project.ROOT / "CITATION.cff").read_text("utf-8"))
    assert citation["version"] == __version__
    assert citation["repository-artifact"].endswith(f"/datasets/{project.OFFICIAL_REPO}")
