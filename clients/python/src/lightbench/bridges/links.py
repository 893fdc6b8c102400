"""Keeps two threads from talking over one link at the same time."""

import threading
from dataclasses import dataclass, field


@dataclass
class Link:
    """A halt or an off does not wait its turn, and several devices may be one instrument. So each exchange locks."""

    #: It is kept so that no other object gets its `id`.
    connection: object
    lock: threading.RLock = field(default_factory=threading.RLock)
    #: An exchange failed, so its reply may still arrive.
    may_hold_reply: bool = False


_links: dict[int, Link] = {}


def link_of(connection: object) -> Link:
    return _links.setdefault(id(connection), Link(connection))
