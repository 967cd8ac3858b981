"""From configs.json to typed runs. Nothing here imports NumPy, so that an error is reported at once."""

from selftrain.configs.model import Config, parse_config
from selftrain.configs.reader import Runs, expanded, read_runs, select
from selftrain.configs.settings import MEASUREMENT, Phase

__all__ = ["MEASUREMENT", "Config", "Phase", "Runs", "expanded", "parse_config", "read_runs", "select"]
