"""Where in its feed an event belongs, which decides its block."""

import cython
from cython import declare, struct

IN_ORDER = declare(cython.const[cython.int], 0)  # after the events that the state already has
TICKED = declare(cython.const[cython.int], 1)  # by a count that several states share
TIMED = declare(cython.const[cython.int], 2)
EDGES = declare(cython.const[cython.int], 3)  # blocks IN_ORDER, in their short form
NOWHERE = declare(cython.const[cython.int], 4)  # the state is a window's, and needs no blocks yet

# Under decay, a cell may be no wider than 2**widest nanoseconds. 0 sets no limit.
Place = struct(kind=cython.int, widest=cython.int, position=cython.longlong)
