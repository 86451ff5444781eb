"""Columns of integers or of Arrow's strings as small integer codes, without Python objects."""

from collections.abc import Callable
from functools import partial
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
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.online_mom._kernels.foreign import prefetch

if not cython.compiled:
    from ..arithmetic.threads import in_threads, shares_of
    from .clock import extremes_of

# `word` is an integer, a string of up to 8 bytes, or the hash of a longer one. Code 0 is vacant.
Slot = struct(word=ulonglong, length=cython.uint, code=cython.uint)
# Every long string has `words`, which repeat its end: a loop that stops there is mispredicted.
Label = struct(
    word=ulonglong, length=cython.uint, text=pointer[cython.const[uchar]], words=ulonglong[5]
)
WORDS = declare(cython.const[cython.uint], 5)
RUN = declare(cython.const[cython.int], 256)  # keys that wait for memory together
# A view of Arrow's as it stands, and its code plus 1.
Seen = struct(head=ulonglong, tail=ulonglong, code=cython.int)
SEEN_BITS = declare(cython.const[cython.int], 13)


@cfunc
@nogil
@exceptval(check=False)
def mixed(word: ulonglong) -> ulonglong:
    word *= cast(ulonglong, 0x9E3779B97F4A7C15)
    return (word ^ (word >> 32)) * cast(ulonglong, 0xD6E8FEB86659FD93)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def word_at(text: pointer[cython.const[uchar]], length: cython.uint, i: cython.uint) -> ulonglong:
    """Eight bytes of a text that has as many: those from 8 i on, or else its last."""
    word: ulonglong = 0
    memcpy(address(word), text + min(8 * i, length - 8), 8)
    return word


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def same_text(a: pointer[Label], b: pointer[Label]) -> cython.bint:
    """Of two labels with the same word and length."""
    if a.length > 8 * WORDS:
        return memcmp(a.text, b.text, a.length) == 0
    differing: ulonglong = 0
    i: cython.uint
    for i in range(WORDS):
        differing |= a.words[i] ^ b.words[i]
    return (differing == 0) | (a.length <= 8)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def seen_at(table: pointer[Seen], bits: cython.int, view: pointer[Seen]) -> pointer[Seen]:
    return table + (mixed(view.head ^ mixed(view.tail)) >> (64 - bits))


@final
@cclass
class Coder:
    """A hash table from integers, or from Arrow's strings, to codes in order of appearance."""

    slots: pointer[Slot]
    labels: pointer[Label]
    memory: object  # of both. It is numpy's, whose large pages make far reads quicker.
    count: cython.uint
    bits: cython.int
    salt: ulonglong  # so that no fixed set of keys can collide
    factors: ulonglong[5]
    buffers: list  # that the labels point into

    def __cinit__(self) -> None:
        self.bits, self.buffers, self.salt = 7, [], hash("salt") & 0xFFFFFFFFFFFFFFF
        for i in range(WORDS):
            self.factors[i] = mixed(self.salt + i) | 1
        self.grow()

    @cfunc
    @exceptval(-1)
    def grow(self) -> cython.int:
        if self.bits > 28:  # a slot's place must fit an int
            raise MemoryError
        self.bits += 2
        size = cast(cython.size_t, 1) << self.bits
        memory: uchar[::1] = np.zeros(
            64 + size * sizeof(Slot) + (self.room() + 1) * sizeof(Label), np.uint8
        )
        slots = cast(pointer[Slot], (cast(cython.size_t, address(memory[0])) + 63) & ~63)
        labels = cast(pointer[Label], slots + size)
        i: cython.uint
        for i in range(self.count):
            labels[i] = self.labels[i]
            at = mixed(labels[i].word ^ self.salt) >> (64 - self.bits)
            while slots[at].code:
                at = (at + 1) & (size - 1)
            slots[at] = Slot(labels[i].word, labels[i].length, i + 1)
        self.slots, self.labels, self.memory = slots, labels, memory
        return 0

    @cfunc
    @nogil
    @exceptval(check=False)
    def room(self) -> cython.size_t:
        """A small table is kept nearly empty: a collision is a mispredicted branch."""
        return cast(cython.size_t, 1) << self.bits >> (5 if self.bits < 15 else 1)

    @cfunc
    @nogil
    @exceptval(-1)
    def find(self, key: pointer[Label]) -> cython.int:
        mask = (cast(cython.size_t, 1) << self.bits) - 1
        at = mixed(key.word ^ self.salt) >> (64 - self.bits)
        while self.slots[at].code:
            slot = self.slots[at]
            same: cython.bint = slot.word == key.word and slot.length == key.length
            if same and (key.length <= 8 or same_text(key, self.labels + slot.code - 1)):
                return slot.code - 1
            at = (at + 1) & mask
        self.labels[self.count] = key[0]
        self.count += 1
        self.slots[at] = Slot(key.word, key.length, self.count)
        if self.count > self.room():
            with cython.gil:
                self.grow()
        return self.count - 1

    @cfunc
    @nogil
    @exceptval(-1)
    def find_texts(self, keys: pointer[Label], count: cython.int, out: cython.p_int) -> cython.int:
        slots, salt, shift = self.slots, self.salt, 64 - self.bits
        slot: pointer[Slot]
        i: cython.int
        for i in range(count):
            out[i] = mixed(keys[i].word ^ salt) >> shift
        if self.bits > 13:  # ask for all that is far away first, rather than wait for each in turn
            for i in range(count):
                prefetch(slots + out[i])
            for i in range(count):
                slot = slots + out[i]
                slot += (slot.word != keys[i].word) & (slot + 1 < cast(pointer[Slot], self.labels))
                prefetch(self.labels + slot.code - 1)
        for i in range(count):
            slot = self.slots + out[i]  # if the table has grown, this is merely a poor guess
            out[i] = slot.code - 1
            same: cython.bint = slot.word == keys[i].word and slot.length == keys[i].length
            if not (same and slot.code and same_text(keys + i, self.labels + out[i])):
                out[i] = self.find(keys + i)
        return 0

    @cfunc
    @nogil
    @cython.inline
    @exceptval(check=False)
    def label(
        self,
        key: pointer[Label],
        text: pointer[cython.const[uchar]],
        length: cython.uint,
        room: longlong,
    ) -> cython.void:
        """Fill in a key. `room` is how many bytes may be read from `text`."""
        word: ulonglong = 0
        i: cython.uint
        if length > 8:
            for i in range(WORDS):
                part = key.words[i] = word_at(text, length, i)
                word += (part ^ part >> 32) * self.factors[i]
            for i in range(WORDS, (length + 7) // 8):
                word = mixed(word ^ word_at(text, length, i))
        elif room >= 8 and length:
            word = word_at(text, 8, 0) & (~cast(ulonglong, 0) >> (64 - 8 * length))
        else:
            for i in range(length):
                word |= cast(ulonglong, text[i]) << (8 * i)
        key.word, key.length, key.text = word, length, text

    def code_integers(self, column: Any, codes: cython.int[::1]) -> None:
        keys: cython.const[longlong][::1] = np.ascontiguousarray(column)
        count, key = min(keys.shape[0], codes.shape[0]), declare(Label)
        slots, salt, shift = self.slots, self.salt, declare(cython.int, 64 - self.bits)
        i: cython.Py_ssize_t
        slot: pointer[Slot]
        memset(address(key), 0, sizeof(Label))
        with nogil:
            for i in range(count):
                if shift < 50 and i + 32 < count:
                    prefetch(slots + (mixed(keys[i + 32] ^ salt) >> shift))
                word: ulonglong = keys[i]
                slot = slots + (mixed(word ^ salt) >> shift)
                if slot.word == word and slot.code:
                    codes[i] = slot.code - 1
                else:
                    key.word = word
                    codes[i] = self.find(address(key))
                    slots, shift = self.slots, 64 - self.bits

    def code_strings(
        self, offsets: cython.const[longlong][::1], data: Any, out: cython.int[::1]
    ) -> None:
        """Arrow's layout of offsets into one buffer."""
        size: longlong = len(data)
        text = self.hold(data)
        count, pending = min(offsets.shape[0] - 1, out.shape[0]), declare(Label[256])
        i: cython.Py_ssize_t
        memset(pending, 0, min(count, RUN) * sizeof(Label))
        with nogil:
            for i in range(count):
                start, end = offsets[i], offsets[i + 1]
                if not 0 <= start <= end <= size:
                    start = end = 0
                self.label(pending + (i & 255), text + start, end - start, size - start)
                if i & 255 == 255 or i == count - 1:
                    self.find_texts(pending, (i & 255) + 1, address(out[i & ~255]))

    def code_views(self, views: Any, buffers: list[Any], out: cython.int[::1]) -> None:
        """Arrow's layout of 16-byte views, with strings over 12 bytes in other buffers.

        In a column from Parquet or from a join, equal texts have equal views. So a view that has
        been seen is not followed, for as long as most have been.
        """
        count: cython.Py_ssize_t = min(len(views) // 16, len(out))
        base = self.hold(views)
        starts: ulonglong[::1] = np.array(
            [0, *[cast(cython.size_t, self.hold(b)) for b in buffers]], np.uint64
        )
        sizes: ulonglong[::1] = np.array([0, *[len(b) for b in buffers]], np.uint64)
        view = declare(cython.uint[4])  # length, prefix, buffer, offset
        pending, last = declare(Label[256]), declare(cython.size_t, len(buffers))
        length: cython.uint
        far: cython.size_t
        which: cython.size_t
        recalling: cython.bint = count >= 4 * RUN
        bits: cython.int = min(int(len(out) // 8).bit_length(), SEEN_BITS)
        table: uchar[::1] = np.zeros(sizeof(Seen) << bits, np.uint8)
        seen, whole = cast(pointer[Seen], address(table[0])), declare(Seen)
        rows, codes = declare(cython.Py_ssize_t[256]), declare(cython.int[256])
        unseen: cython.Py_ssize_t = 0
        start: cython.Py_ssize_t
        i: cython.Py_ssize_t
        memset(pending, 0, min(count, RUN) * sizeof(Label))
        with nogil:
            for start in range(0, count, 256):
                waiting: cython.int = 0
                for i in range(start, min(start + RUN, count)):
                    rows[waiting] = i
                    if not recalling:
                        waiting += 1
                        continue
                    memcpy(address(whole), base + 16 * i, 16)
                    known = seen_at(seen, bits, address(whole))
                    out[i] = known.code - 1
                    differing: ulonglong = known.head ^ whole.head | known.tail ^ whole.tail
                    waiting += (differing != 0) | (known.code == 0)
                for i in range(waiting):
                    memcpy(view, base + 16 * rows[i], 16)
                    length = view[0]
                    far = -cast(cython.size_t, length > 12)  # a mask, to spare a branch
                    which = min((view[2] + 1) & far, last)
                    if (cast(ulonglong, view[3]) + length) & far > sizes[which]:
                        length = far = 0  # the view under a null may hold anything
                    near = cast(cython.size_t, base + 16 * rows[i] + 4)
                    text = cast(cython.p_uchar, (starts[which] + view[3]) & far | near & ~far)
                    prefetch(text + 1024)  # texts mostly lie in the order of their rows
                    prefetch(base + 16 * rows[i] + 1024)
                    self.label(pending + i, text, length, 8)
                self.find_texts(pending, waiting, codes)
                for i in range(waiting):
                    out[rows[i]] = codes[i]
                for i in range(waiting if recalling else 0):
                    memcpy(address(whole), base + 16 * rows[i], 16)
                    whole.code = codes[i] + 1
                    seen_at(seen, bits, address(whole))[0] = whole
                unseen += waiting
                recalling &= 2 * unseen < start + (1 << bits)

    @cfunc
    def hold(self, data: Any) -> pointer[cython.const[uchar]]:
        view: cython.const[uchar][::1] = np.frombuffer(data if len(data) else b"\0", np.uint8)
        self.buffers.append(view)
        return address(view[0])

    def adopt(self, other: "Coder", out: cython.int[::1]) -> None:
        """Take in another coder's keys, and change its codes in `out` to those here."""
        self.buffers += other.buffers
        codes: cython.int[::1] = np.empty(other.count, np.int32)
        changed: cython.bint = False
        i: cython.Py_ssize_t
        for i in range(other.count):
            codes[i] = self.find(other.labels + i)
            changed |= codes[i] != i
        for i in range(out.shape[0] if changed else 0):
            out[i] = codes[out[i]]

    def integers(self) -> list[int]:
        return [cast(longlong, self.labels[i].word) for i in range(self.count)]

    def strings(self) -> list[str]:
        return [
            cast(cython.p_char, self.labels[i].text)[: self.labels[i].length].decode(
                "utf-8", "surrogateescape"
            )
            for i in range(self.count)
        ]


def coded(column: Any, code: Callable[[Coder, Any, Any], None]) -> tuple[Any, Coder]:
    """The codes of a column, of which `code(coder, rows, out)` can take any slice."""
    codes = np.empty(len(column), np.int32)
    spans = shares_of(len(column), 1 << 16)
    first, *others = in_threads(partial(code_span, column, code, codes), spans)
    for other, span in zip(others, spans[1:], strict=True):
        first.adopt(other, codes[span])
    return codes, first


def code_span(column: Any, code: Any, codes: Any, span: slice) -> Coder:
    coder = Coder()
    if span.start:  # having met the first keys first, it mostly gives the first coder's codes
        code(coder, column[:4096], np.empty(4096, np.int32))
    code(coder, column[span], codes[span])
    return coder


def codes_of_integers(keys: Any, step: int = 1, phase: int = 0) -> tuple[Any, Any]:
    """As `codes_of_objects`, for int64, each taken down to a multiple of `step` past `phase`.

    Keys that are close together need no hashing.
    """
    room = (len(keys) // 32 + 256) * step
    if len(keys) and abs(int(keys[0]) - int(keys[len(keys) // 2])) < room:
        low, high = extremes_of(keys)
        low -= (low - phase) % step
        if high - low < min(room, step << 30, 1 << 63):
            codes = np.empty(len(keys), np.int32)
            in_threads(partial(count_steps, keys, low, step, codes), shares_of(len(keys), 1 << 17))
            return codes, range(low, high + 1, step)
    if step > 1:
        keys = keys - (keys - phase) % step
    codes, coder = coded(keys, Coder.code_integers)
    return codes, coder.integers()


def count_steps(keys: Any, low: longlong, step: longlong, codes: Any, span: slice) -> None:
    own: cython.const[longlong][::1] = np.ascontiguousarray(keys[span])
    out: cython.int[::1] = codes[span]
    per_step: cython.double = 1.0 / step
    i: cython.Py_ssize_t
    with nogil:
        for i in range(own.shape[0] if step == 1 else 0):
            out[i] = own[i] - low
        for i in range(own.shape[0] if step > 1 else 0):
            near = cast(longlong, (own[i] - low) * per_step)  # a division would be slower
            rest = own[i] - low - near * step
            out[i] = near + (rest >= step) - (rest < 0)
