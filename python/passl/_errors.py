"""The exceptions that the package raises."""


class InputError(ValueError):
    """A recipe, a checkpoint or the data is wrong, and nothing was changed."""


class RunError(RuntimeError):
    """The work had begun, and could not go on."""


class ServerStopped(RunError):
    """The parameter server was stopped before the call, or during it."""
