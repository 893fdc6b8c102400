"""An exception for each cause of failure. Its message names the cause and the remedy."""


class LightbenchError(Exception):
    cause = "internal"
    #: The run that stopped short, if that is what failed. It can be resumed.
    run: int | None = None


class BadInput(LightbenchError, ValueError):
    """A file or a request is malformed."""

    cause = "bad_input"


class OutOfRange(LightbenchError, ValueError):
    """Past a limit of the bench. A Python driver raises it to refuse a request."""

    cause = "out_of_range"


class TooLarge(LightbenchError, ValueError):
    cause = "too_large"


class NotFound(LightbenchError, LookupError):
    cause = "not_found"


class CalibrationError(LightbenchError):
    """A calibration is missing, stale or unsound."""

    cause = "calibration"


class Busy(LightbenchError):
    """Someone else has control, or the state does not allow it."""

    cause = "busy"


class Denied(LightbenchError, PermissionError):
    cause = "denied"


class Timeout(LightbenchError, TimeoutError):
    cause = "timeout"


class LinkLost(LightbenchError, ConnectionError):
    """The daemon cannot be reached, or it cannot reach an instrument."""

    cause = "link_lost"


class InstrumentError(LightbenchError):
    cause = "instrument"


class StorageError(LightbenchError):
    cause = "storage"


class Cancelled(LightbenchError):
    cause = "cancelled"


_BY_CAUSE = {kind.cause: kind for kind in LightbenchError.__subclasses__()}


def error_for(cause: str, message: str, run: int | None = None) -> LightbenchError:
    error = _BY_CAUSE.get(cause, LightbenchError)(message)
    error.run = run
    return error
