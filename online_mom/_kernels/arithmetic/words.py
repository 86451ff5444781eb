"""Numbers as little-endian bytes, whatever the processor's own order."""

import cython
from cython import address, cast, cfunc, exceptval, pointer
from cython.cimports.libc.string import memcpy

Word = cython.typedef(cython.ulonglong)


@cfunc
@cython.inline
@exceptval(check=False)
def move_word(data: pointer[cython.p_uchar], word: Word, writing: cython.bint) -> Word:
    """Write or read eight bytes, the least first, and step past them. Returns their value."""
    at = data[0]
    data[0] += 8
    i: cython.int
    if writing:
        for i in range(8):
            at[i] = cast(cython.uchar, word >> (8 * i))
        return word
    word = 0
    for i in range(8):
        word |= cast(Word, at[i]) << (8 * i)
    return word


@cfunc
@cython.inline
@exceptval(check=False)
def move_field(
    data: pointer[cython.p_uchar], field: cython.p_void, writing: cython.bint
) -> cython.void:
    """`move_word` for a double or a 64-bit integer."""
    word: Word = 0
    memcpy(address(word), field, 8)
    word = move_word(data, word, writing)
    memcpy(field, address(word), 8)
