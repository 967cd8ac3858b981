"""Publish a built folder to the Hugging Face Hub, and fetch a published one.

Only this stage uses the Hub's client, so the rest of the package installs and works beside an old one.
"""

# ruff: noqa: E402 (an old client lacks names that the modules import, so the check comes first)

import huggingface_hub
from packaging.version import Version

from selftrain.errors import InputError

OLDEST_CLIENT = "2.9.0"  # the first that can write to the repos that name large files by their Xet hash

if Version(huggingface_hub.__version__) < Version(OLDEST_CLIENT):
    raise InputError(
        f"--push, and --verify of a repo, need huggingface_hub {OLDEST_CLIENT} or later, "
        f"not {huggingface_hub.__version__}; "
        f'run pip install --upgrade "huggingface_hub>={OLDEST_CLIENT}" datasets, '
        "or install selftrain in a new environment if another package needs the old client"
    )

from selftrain.publisher.plan import Target
from selftrain.publisher.push import preflight, publish
from selftrain.publisher.remote import download

__all__ = ["Target", "download", "preflight", "publish"]
