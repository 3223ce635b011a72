"""Why a step stops."""


class StepError(Exception):
    """Its message is for the user: what failed, on what, and what to do next."""


class CommandError(StepError):
    def __init__(self, message: str, command: str, output: str) -> None:
        super().__init__(message)
        self.command = command
        self.output = output


class Missing(StepError):
    """A layer's device is not on this host."""


class Stopped(Exception):
    """The run was cancelled, or the worker is shutting down."""
