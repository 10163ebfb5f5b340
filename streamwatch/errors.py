"""The failures that are reported in one line, without a traceback."""


class InputError(Exception):
    """Bad usage or input. The message is one line that names the cause; the exit status is 2."""


class NotFound(InputError):
    """The input names something that is not there."""


class Conflict(InputError):
    """What the input would change is no longer as its sender saw it, or its name is taken."""


class ClusterError(Exception):
    """The cluster failed in a way that is not the input's fault. The exit status is 1."""


class StoreError(Exception):
    """The store cannot be read or written, as on a full disk. The exit status is 1."""
