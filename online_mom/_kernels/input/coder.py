"""Columns of integers or of Arrow's strings as small integer codes, without Python objects."""

from typing import Any

import cython
import numpy as np
from cython import (
    address,
    cast,
    cclass,
    cfunc,
    declare,
    exceptval,
    final,
    longlong,
    nogil,
    pointer,
    sizeof,
    struct,
    uchar,
    ulonglong,
)
from cython.cimports.libc.stdlib import calloc, free, realloc
from cython.cimports.libc.string import memcmp, memcpy

# `word` is an integer, a string of up to 8 bytes, or the hash of a longer one. Code 0 is vacant.
Slot = struct(word=ulonglong, length=cython.uint, code=cython.uint)
Label = struct(word=ulonglong, length=cython.uint, text=pointer[cython.const[uchar]])


@cfunc
@nogil
@exceptval(check=False)
def mixed(word: ulonglong) -> ulonglong:
    word *= cast(ulonglong, 0x9E3779B97F4A7C15)
    return (word ^ (word >> 32)) * cast(ulonglong, 0xD6E8FEB86659FD93)


@final
@cclass
class Coder:
    """A hash table from integers, or from Arrow's strings, to codes in order of appearance."""

    slots: pointer[Slot]
    labels: pointer[Label]
    count: cython.uint
    bits: cython.int
    salt: ulonglong  # so that no fixed set of keys can collide
    buffers: list  # that the labels point into

    def __cinit__(self) -> None:
        self.bits, self.buffers, self.salt = 7, [], hash("salt") & 0xFFFFFFFFFFFFFFF
        self.grow()

    def __dealloc__(self) -> None:
        free(self.slots)
        free(self.labels)

    @cfunc
    @nogil
    @exceptval(-1)
    def grow(self) -> cython.int:
        size = cast(cython.size_t, 1) << (self.bits + 2)
        labels = cast(pointer[Label], realloc(self.labels, (size // 2 + 1) * sizeof(Label)))
        self.labels = labels if labels else self.labels
        slots = cast(pointer[Slot], calloc(size, sizeof(Slot)))
        if not slots or not labels or self.bits > 28:
            free(slots)
            with cython.gil:
                raise MemoryError
        free(self.slots)
        self.slots, self.bits = slots, self.bits + 2
        i: cython.uint
        for i in range(self.count):
            at = mixed(labels[i].word ^ self.salt) >> (64 - self.bits)
            while slots[at].code:
                at = (at + 1) & (size - 1)
            slots[at] = Slot(labels[i].word, labels[i].length, i + 1)
        return 0

    @cfunc
    @nogil
    @cython.inline
    @exceptval(-1)
    def find(
        self, word: ulonglong, length: cython.uint, text: pointer[cython.const[uchar]]
    ) -> longlong:
        mask = (cast(cython.size_t, 1) << self.bits) - 1
        at = mixed(word ^ self.salt) >> (64 - self.bits)
        while self.slots[at].code:
            slot = self.slots[at]
            same: cython.bint = slot.word == word and slot.length == length
            if same and (length <= 8 or memcmp(self.labels[slot.code - 1].text, text, length) == 0):
                return slot.code - 1
            at = (at + 1) & mask
        self.labels[self.count] = Label(word, length, text)
        self.count += 1
        self.slots[at] = Slot(word, length, self.count)
        # A small table is kept nearly empty: a collision is a mispredicted branch.
        if self.count > mask >> (5 if self.bits < 15 else 1):
            self.grow()
        return self.count - 1

    @cfunc
    @nogil
    @exceptval(-1)
    def find_all(
        self, keys: pointer[Label], count: cython.int, out: pointer[longlong]
    ) -> cython.int:
        i: cython.int
        if self.bits > 15:  # fetch the slots together, rather than wait for each in turn
            for i in range(count):
                out[i] = self.slots[mixed(keys[i].word ^ self.salt) >> (64 - self.bits)].code
        for i in range(count):
            out[i] = self.find(keys[i].word, keys[i].length, keys[i].text)
        return 0

    @cfunc
    @nogil
    @cython.inline
    @exceptval(check=False)
    def label_of(
        self, text: pointer[cython.const[uchar]], length: cython.uint, room: longlong
    ) -> Label:
        """`room` is how many bytes may be read from `text`."""
        word: ulonglong = 0
        part: ulonglong = 0
        i: cython.uint
        if length > 8:
            for i in range((length - 1) // 8):
                memcpy(address(part), text + 8 * i, 8)
                word = mixed(word ^ part ^ self.salt)
            memcpy(address(part), text + length - 8, 8)
            word ^= part
        elif room >= 8 and length:
            memcpy(address(part), text, 8)
            word = part & (~cast(ulonglong, 0) >> (64 - 8 * length))
        else:
            for i in range(length):
                word |= cast(ulonglong, text[i]) << (8 * i)
        return Label(word, length, text)

    def code_integers(self, keys: cython.const[longlong][:], out: longlong[::1]) -> None:
        count, pending = min(keys.shape[0], out.shape[0]), declare(Label[256])
        i: cython.Py_ssize_t
        with nogil:
            for i in range(count):
                pending[i & 255] = Label(keys[i], 0, cython.NULL)
                if i & 255 == 255 or i == count - 1:
                    self.find_all(pending, (i & 255) + 1, address(out[i & ~255]))

    def code_strings(
        self, offsets: cython.const[longlong][::1], data: Any, out: longlong[::1]
    ) -> None:
        """Arrow's layout of offsets into one buffer."""
        size: longlong = len(data)
        text = self.hold(data)
        count, pending = min(offsets.shape[0] - 1, out.shape[0]), declare(Label[256])
        i: cython.Py_ssize_t
        with nogil:
            for i in range(count):
                start, end = offsets[i], offsets[i + 1]
                if not 0 <= start <= end <= size:
                    start = end = 0
                pending[i & 255] = self.label_of(text + start, end - start, size - start)
                if i & 255 == 255 or i == count - 1:
                    self.find_all(pending, (i & 255) + 1, address(out[i & ~255]))

    def code_views(self, views: Any, buffers: list[Any], out: longlong[::1]) -> None:
        """Arrow's layout of 16-byte views, with strings over 12 bytes in other buffers."""
        count: cython.Py_ssize_t = min(len(views) // 16, len(out))
        base = self.hold(views)
        starts: ulonglong[::1] = np.array(
            [0, *[cast(cython.size_t, self.hold(b)) for b in buffers]], np.uint64
        )
        sizes: ulonglong[::1] = np.array([0, *[len(b) for b in buffers]], np.uint64)
        view = declare(cython.uint[4])  # length, prefix, buffer, offset
        pending = declare(Label[256])
        i: cython.Py_ssize_t
        with nogil:
            for i in range(count):
                memcpy(view, base + 16 * i, 16)
                which = cast(cython.Py_ssize_t, view[2]) + 1
                if view[0] <= 12:
                    pending[i & 255] = self.label_of(base + 16 * i + 4, view[0], 12)
                elif which < sizes.shape[0] and cast(ulonglong, view[3]) + view[0] <= sizes[which]:
                    text = cast(pointer[cython.const[uchar]], starts[which]) + view[3]
                    pending[i & 255] = self.label_of(text, view[0], view[0])
                else:  # the view under a null may hold anything
                    pending[i & 255] = self.label_of(base, 0, 0)
                if i & 255 == 255 or i == count - 1:
                    self.find_all(pending, (i & 255) + 1, address(out[i & ~255]))

    @cfunc
    def hold(self, data: Any) -> pointer[cython.const[uchar]]:
        view: cython.const[uchar][::1] = np.frombuffer(data if len(data) else b"\0", np.uint8)
        self.buffers.append(view)
        return address(view[0])

    def adopt(self, other: "Coder") -> Any:
        """Take in another coder's strings, and return the code here of each of its codes."""
        self.buffers += other.buffers
        codes: longlong[::1] = np.empty(other.count, np.int64)
        i: cython.uint
        for i in range(other.count):
            codes[i] = self.find(other.labels[i].word, other.labels[i].length, other.labels[i].text)
        return np.asarray(codes)

    def integers(self) -> list[int]:
        return [cast(longlong, self.labels[i].word) for i in range(self.count)]

    def strings(self) -> list[str]:
        return [
            cast(cython.p_char, self.labels[i].text)[: self.labels[i].length].decode(
                "utf-8", "surrogateescape"
            )
            for i in range(self.count)
        ]


def recode(new: cython.const[longlong][::1], codes: longlong[::1]) -> None:
    """Replace each code by its entry in `new`."""
    i: cython.Py_ssize_t
    with nogil:
        for i in range(codes.shape[0]):
            if 0 <= codes[i] < new.shape[0]:
                codes[i] = new[codes[i]]


def codes_of_integers(keys: Any) -> tuple[Any, Any]:
    """As `codes_of_objects`, for int64. Keys that are close together need no hashing."""
    if len(keys):
        low, high = int(keys.min()), int(keys.max())
        room = 2 * len(keys) + 64
        if low >= 0 and high < min(room, 2 * (high - low) + 4096):
            return keys, range(high + 1)
        if high - low < room:
            return keys - low, range(low, high + 1)
    coder, codes = Coder(), np.empty(len(keys), np.int64)
    coder.code_integers(keys, codes)
    return codes, coder.integers()
