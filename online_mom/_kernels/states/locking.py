"""The lock of a state whose operations can be interrupted by another thread."""

import os
from time import sleep
from typing import Any

import cython
from cython import cclass, cfunc, declare, final
from cython.cimports.cpython.pythread import PyThread_get_thread_ident

if not cython.compiled:
    from .protocol import State


forks = declare(cython.int, 0)  # how many lie between the first process and this one
survivor = declare(cython.long, 0)  # the one thread that came through the last of them


def count_fork() -> None:
    global forks, survivor
    forks, survivor = forks + 1, PyThread_get_thread_ident()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=count_fork)


@cclass
class Shared(State):
    """The GIL guards the lock's fields, which makes it nearly free when nobody waits."""

    owner: cython.long
    depth: cython.int
    locked_in: cython.int  # the count of forks at which the lock was taken
    before: State  # what to go back to, while a change is under way

    @cfunc
    @cython.exceptval(-1)
    def acquire(self) -> cython.int:
        me: cython.long = PyThread_get_thread_ident()
        if self.depth:
            self.wait(me)
        self.owner, self.locked_in = me, forks
        self.depth += 1
        return 0

    @cfunc
    @final
    def wait(self, me: cython.long) -> cython.int:
        if self.locked_in != forks and self.owner != survivor:
            # The owner stayed behind in the parent process, and will never finish.
            if self.before is not None:
                self.become(self.before)
            self.depth, self.before = 0, None
        while self.depth and self.owner != me:
            sleep(5e-5)
        return 0

    @cfunc
    @cython.exceptval(check=False)
    def release(self) -> cython.void:
        self.depth -= 1

    @cfunc
    def keep_until_done(self, before: Any) -> cython.int:
        if self.depth == 1:
            self.before = before
        return 0
