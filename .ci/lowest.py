"""Print the lower bounds in pyproject.toml as exact requirements, with the two that the core tests add."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
for_tests = [bound for bound in extras["test"] if bound.startswith(("mpmath", "pytest"))]
for bound in [*project["dependencies"], *extras["cluster"], *extras["sklearn"], *for_tests]:
    name, version = bound.split(">=")
    print(f"{name}=={version}")
