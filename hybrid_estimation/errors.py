"""The errors that users see. Each message says what was found and what to change."""


class InputError(ValueError):
    """Something that the user supplied cannot be used. The command line exits 2."""


class LogError(InputError):
    """A log is unreadable, or lacks what the job needs."""


class ModelError(InputError):
    """A model is malformed, or does not suit the data."""


class SettingError(InputError):
    """A setting is unknown or out of range."""


class TooLittleDataError(InputError):
    """The data are valid, but too few to learn from."""
