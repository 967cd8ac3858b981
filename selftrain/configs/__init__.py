"""From configs.json to typed runs. Nothing here imports NumPy, so that an error is reported at once."""

from selftrain.configs.model import Config, altered, parse_config, round_0_alone
from selftrain.configs.reader import Runs, expanded, parse_runs, read_runs, select
from selftrain.configs.settings import MEASUREMENT, OBSERVERS, filled_in

__all__ = [
    "MEASUREMENT",
    "OBSERVERS",
    "Config",
    "Runs",
    "altered",
    "expanded",
    "filled_in",
    "parse_config",
    "parse_runs",
    "read_runs",
    "round_0_alone",
    "select",
]
