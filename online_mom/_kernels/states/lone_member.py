"""A state that was kept on its own, put back under a key or in a period."""

import cython
from cython import cast, ccall, longlong

from online_mom.errors import IncompatibleState

if not cython.compiled:
    from ..input.clock import NEVER, joined_kind
    from .members import Keyed
    from .periods import Periods
    from .protocol import State
    from .scoped import Scoped


@ccall
def with_one_member(like: Keyed, key: object, member: State) -> Keyed:
    """A new state like a scope's, which knows the member's variables and its kind of time."""
    whole = cast(Keyed, like.blank())
    if isinstance(member, Scoped):
        whole.inherit(cast(Scoped, member))
    else:
        names: dict = {}
        member.find_variables(False, NEVER, names)
        whole.names = tuple(names)
    whole.pool(key, member, True)
    return whole


@ccall
def with_one_period(like: Periods, t: longlong, kind: cython.int, member: State) -> Periods:
    """As `with_one_member`, in the period that holds `t`."""
    whole = cast(Periods, with_one_member(like, like.start_of(t), member))
    whole.kind, whole.now = joined_kind(whole.kind, kind, IncompatibleState), max(whole.now, t)
    whole.recall(t)
    return whole
