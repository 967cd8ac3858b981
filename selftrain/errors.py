"""Expected failures. The command line prints each without a traceback and exits with its status."""


class SelfTrainError(Exception):
    """Its message says what happened, where, and what to change."""

    status: int


class CheckError(SelfTrainError):
    """A check, a solve or a verification failed.

    >>> import selftrain
    >>> selftrain.CheckError.status  # with which the command line exits
    1
    """

    status = 1


class InputError(SelfTrainError, ValueError):
    """A config, file, array or flag cannot be used.

    >>> import selftrain
    >>> try:
    ...     selftrain.predict_risk({"covariance": {"kind": "isotropic"}, "signal": [1], "n": 100})
    ... except selftrain.InputError as error:
    ...     print(error)
    the config cannot be run:
      p: give p or rho
    """

    status = 2


class HubError(SelfTrainError):
    """The Hub refused or could not be reached, or a push would harm what is published there."""

    status = 3


def listing(lines: list[str], most: int = 20) -> str:
    """Indent one item a line, and count those past the first `most`."""
    rest = [f"... and {len(lines) - most:,} more"] if len(lines) > most else []
    return "".join(f"\n  {line}" for line in lines[:most] + rest)
