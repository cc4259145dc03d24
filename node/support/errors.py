"""Errors whose message is meant for the administrator: what happened, with the value, and what to do."""


class NodeError(Exception):
    """The base of the node's errors."""


class ConfigError(NodeError):
    """The configuration is missing or wrong."""


class PeerError(NodeError):
    """A peer did not do what it was asked."""


class PeerUnavailable(PeerError):
    """A peer cannot be reached or will not admit us, so asking it anything else is useless for now."""


class NotAccepted(PeerError):
    """A peer does not take this kind of object or request at all."""


class Unreadable(NodeError):
    """A file is broken, or past a limit."""


class Skipped(NodeError):
    """A file is sound, but is not a film."""
