"""Publish a built folder to the Hugging Face Hub, and fetch a published one."""

from selftrain.publisher.plan import Target
from selftrain.publisher.push import preflight, publish
from selftrain.publisher.remote import download

__all__ = ["Target", "download", "preflight", "publish"]
