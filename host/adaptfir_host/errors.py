"""The errors that users see, each with the command line's exit status."""


class AdaptfirError(Exception):
    exit_status = 3


class InputError(AdaptfirError, ValueError):
    """A file, an option or a setting cannot be used."""

    exit_status = 2


class DeviceError(AdaptfirError):
    """The device cannot be reached or prepared, or raised an exception."""


class LinkError(DeviceError):
    """The device stopped answering, was reset or was unplugged."""
