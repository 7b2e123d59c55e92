# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Running the CPU's kernel: compiling it once, and dealing the rows to tiles and threads."""

import contextlib
import os
import sys
import threading
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from math import inf, isnan, log1p, nan, pi
from pathlib import Path

import numba
import numpy as np
import torch
from torch import Tensor

from cpc.losses._checks import check_values
from cpc.losses._fast._lanes import BLOCK, WIDTH, store, store_block
from cpc.losses._fast._series import ABSENT, MARGIN_AND_CUT
from cpc.losses._fast._tile import OPTIONS, compiled, solve

_LONG_ROW = 400  # classes, from which a row is quicker as a tile of its own
_SPAN = 2**15  # logits that are worth handing to a thread
_this_thread = threading.local()


def evaluate(
    logits: Tensor, target: Tensor, lambdas: Tensor, weight: Tensor | None, ignore_index: int
) -> tuple[Tensor, ...]:
    """The results of `row_terms`, and the gradient ``(N, C)`` of each row's loss."""
    (N, C), dtype = logits.shape, torch.promote_types(logits.dtype, torch.float32)
    soft = target.is_floating_point()
    if soft or weight is not None:
        check_values(target, weight, C, ignore_index)
    x = logits.detach().to(dtype).contiguous()
    # A copy that we made can become the gradient.
    gradient = torch.empty_like(x) if x.data_ptr() == logits.data_ptr() else x
    results = x.new_empty(N), x.new_empty(N, 3), x.new_empty(N), gradient
    weights = np.ones(C, x.numpy().dtype) if weight is None else _array(weight, dtype)
    mass = _array(target if weight is None else target * weight.to(dtype), dtype) if soft else None
    labels = _array(target, torch.int64) if mass is None else mass.argmax(1)
    inputs = x.numpy(), labels, weights, int(ignore_index), mass
    doubt = np.empty(N, dtype=bool)
    outputs = *(result.numpy() for result in results), doubt
    settings = *lambdas.tolist(), *MARGIN_AND_CUT[dtype]
    shared = C >= _LONG_ROW or N * WIDTH < C

    def work(first, last):
        space = _workspace(-(-C * tile // BLOCK), dtype, soft)
        _kernel(*inputs, *space, outputs, shared, settings, first, last)

    tile = 1 if shared else WIDTH
    _share_out(work, N, tile * -(-_SPAN // (tile * C)))
    if not doubt.any():
        return results
    check_values(target, weight, C, ignore_index)
    if soft and dtype == torch.float32:
        for rows in torch.from_numpy(doubt).nonzero()[:, 0].split(2**20 // C + 1):
            again = evaluate(logits[rows].double(), target[rows], lambdas, weight, ignore_index)
            for result, exact in zip(results, again, strict=True):
                result[rows] = exact.to(dtype)
    return results


def _array(tensor, dtype):
    return tensor.detach().to(dtype).contiguous().numpy()


def _workspace(length, dtype, soft):
    """The arrays that `solve` works in. A thread keeps its last, since fresh pages are slow."""
    if getattr(_this_thread, "key", None) != (length, dtype, soft):
        margin, cut = MARGIN_AND_CUT[dtype]
        terms = int((ABSENT + 2 * margin) * cut / (2 * pi)) + 2
        shapes = [(5, length * BLOCK), (2, length * BLOCK), (4, 2 * terms * WIDTH)]
        tile, masses, sums = (
            torch.empty(shape, dtype=dtype, device="cpu").numpy() for shape in shapes
        )
        _this_thread.space = tile, masses if soft else None, sums, np.empty((9, WIDTH))
        _this_thread.key = length, dtype, soft
    return _this_thread.space


def _share_out(work, n_rows, span):
    """Call ``work`` on spans of rows, in as many threads as PyTorch has.

    These are plain threads, as Numba's own clash with PyTorch's and do not survive a fork.
    """
    threads = min(torch.get_num_threads(), n_rows // span)
    if threads < 2:
        return work(0, n_rows)
    span *= max(n_rows // (8 * threads * span), 1)
    firsts = iter(range(0, n_rows, span))
    helpers: list[Future[None]] = []

    def drain():
        for first in firsts:
            work(first, min(first + span, n_rows))

    with contextlib.suppress(RuntimeError):  # a pool takes no work once the main thread has ended
        helpers += (_pool(os.getpid()).submit(drain) for _ in range(threads - 1))
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@cache
def _pool(process):
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="cpc-loss")


@numba.extending.intrinsic
def _announce(_):
    """Does nothing when run. Numba lowers it only if it finds no compiled kernel to load."""

    def lower(context, *_):
        # Not sys.stderr, so that tools which compare a notebook's outputs do not see it.
        print("cpc: compiling the loss for this processor, for a few seconds.", file=sys.__stderr__)
        return context.get_dummy_value()

    return numba.types.none(), lower


@compiled
def _lay_out(source, first, count, tile, shared, padding):
    C = source.shape[1]
    store_block(tile, len(tile) // BLOCK - 1, padding)
    if shared:
        for j in range(C):
            tile[j] = source[first, j]
        return
    for j in range(C):
        store(tile, j, padding)
        for lane in range(count):
            tile[np.uintp(j * WIDTH + lane)] = source[np.uintp(first + lane), j]


def _rows(
    logits,
    labels,
    weights,
    ignore_index,
    mass,
    tile,
    masses,
    sums,
    rows,
    outputs,
    shared,
    settings,
    first,
    last,
):
    _announce()
    losses, terms, row_weight, gradient, doubt = outputs
    x, C = tile[0], logits.shape[1]
    for start in range(first, last, 1 if shared else WIDTH):
        count = 1 if shared else min(WIDTH, last - start)
        _lay_out(logits, start, count, x, shared, -inf)
        if mass is not None:
            _lay_out(mass, start, count, masses[0], shared, 0.0)
        for lane in range(WIDTH):
            i = start + min(lane, count - 1)
            y = min(max(labels[i], 0), C - 1)
            place = y if shared else y * WIDTH + i - start
            x[place], rows[0, lane], rows[1, lane] = -inf, logits[i, y], weights[y]
            if mass is not None:
                masses[0, place], rows[1, lane] = 0, mass[i, y]
        solve(tile, masses, sums, rows, shared, settings)

        for lane in range(count):
            i = start + lane
            ce, label_mass, bdc, bec, whole, odds, balance, lowest, sure = rows[:, lane]
            ce += whole * log1p(odds)
            counted = mass is not None or labels[i] != ignore_index
            broken = counted and (isnan(lowest) or not 0 <= labels[i] < C)
            row_weight[i] = 1 if mass is not None else label_mass * counted
            doubt[i] = broken
            if broken or not counted or label_mass == 0 or lowest == -inf:
                flaw = nan if broken else inf if counted and label_mass > 0 else 0
                losses[i], terms[i], gradient[i] = flaw, flaw, nan if broken else 0
                continue
            losses[i] = settings[0] * ce + settings[2] * bec + (settings[1] and settings[1] * bdc)
            terms[i, 0], terms[i, 1], terms[i, 2], doubt[i] = ce, bdc, bec, not sure >= 0
            if shared:
                for j in range(C):
                    gradient[i, j] = x[j]
            else:
                for j in range(C):
                    gradient[i, j] = x[np.uintp(j * WIDTH + lane)]
            gradient[i, labels[i]] = balance


# Numba keeps a kernel under its name, and would notice a change to this file alone.
_sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_rows.__qualname__ = f"rows_{WIDTH}_{zlib.crc32(_sources):x}"
_kernel = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(_rows)
with contextlib.suppress(RuntimeError):  # with no folder to write to, each process compiles
    _kernel.enable_caching()
