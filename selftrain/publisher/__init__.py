"""Publish a built folder to the Hugging Face Hub, and fetch a published one."""

from selftrain.publisher.fetch import download
from selftrain.publisher.push import preflight, publish
from selftrain.publisher.target import Target

__all__ = ["Target", "download", "preflight", "publish"]
