# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators
"""The kernel of NVIDIA's cards, in Triton. The steps and names are those of `_tile.solve`.

A tile's axes are rows, terms of the series and classes. Nothing here waits for the device, so a bad
value gives NaN. With TRITON_INTERPRET=1 it runs, slowly, on a CPU.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from cpc.losses._fast import _series

_TILE = 1024  # logits that a program holds at once
TERMS = tl.constexpr(4)
ABSENT, LN2, PI, INF = map(tl.constexpr, (_series.ABSENT, math.log(2), math.pi, math.inf))
VALUE_CANCELS = tl.constexpr(_series.VALUE_CANCELS)
GRADIENT_CANCELS = tl.constexpr(_series.GRADIENT_CANCELS)


def evaluate(
    logits: Tensor, target: Tensor, lambdas: Tensor, weight: Tensor | None, ignore_index: int
) -> tuple[Tensor, ...]:
    """The results of `row_terms`, and the gradient ``(N, C)`` of each row's loss."""
    (N, C), dtype = logits.shape, torch.promote_types(logits.dtype, torch.float32)
    results = _series.empty_results(logits)
    if weight is not None:
        weight = weight.where(((weight >= 0) & (weight < math.inf)).all(), math.nan).to(dtype)
    labels, mass, doubt, remainder = target.contiguous(), None, None, None
    precisions = [dtype]
    if target.is_floating_point():
        mass = (target if weight is None else target * weight).to(dtype).contiguous()
        labels, weight, doubt = mass.argmax(1), None, mass.new_empty(N, dtype=torch.int32)
        precisions += [torch.float64] * (dtype == torch.float32)
    block = min(max(triton.next_power_of_2(C), 16), _TILE)
    inputs = logits.contiguous(), labels, mass, weight, lambdas, N, C, int(ignore_index)
    with torch.cuda.device_of(logits):
        for precision in precisions if N else []:
            if precision != dtype:  # the gradient is summed in memory, and needs more digits there
                remainder = torch.empty_like(results[3])
            work = tl.float32 if precision == torch.float32 else tl.float64
            constants = work, *_series.MARGIN_AND_CUT[precision], _TILE // block, block
            launch = _kernel[(triton.cdiv(N, _TILE // block),)]
            launch(*inputs, *results, doubt, remainder, *constants, num_warps=8)
    return results


@triton.jit
def _total(x):
    return tl.sum(x, 2, keep_dims=True)


@triton.jit
def _log1p(x):
    return tl.where(x < 1e-5, x - x * x / 2, tl.log(1 + x))


@triton.jit
def _expm1(x):
    taylor = x
    for n in tl.static_range(12, 1, -1):
        taylor = x + x * taylor * (1 / n)
    return tl.where(x > -0.3, taylor, tl.exp(x) - 1)


@triton.jit
def _per_pair(count):
    return tl.where(count > 1, 1 / tl.maximum(count * (count - 1), 1), 0)


@triton.jit
def _turn(angle):
    """cos - 1 and sin."""
    half = tl.sin(angle * 0.5)
    return -2 * half * half, 2 * half * tl.cos(angle * 0.5)


@triton.jit
def _read(logits, masses, at, inside, top):
    """Some logits, a 1 for each that is present, and their mass if near and if far."""
    x = tl.load(logits + at, inside, 0).to(top.dtype)
    other = (inside & (x - top >= -ABSENT)).to(top.dtype)
    mass = tl.zeros_like(x) if masses is None else tl.load(masses + at, inside, 0).to(top.dtype)
    return x, other, mass * other, mass * (1 - other)


@triton.jit
def _write(gradient, remainder, at, inside, value):
    tl.store(gradient + at, value, inside)
    if remainder is not None:
        tl.store(remainder + at, value - value.to(tl.float32), inside)


@triton.jit(do_not_specialize=["N", "C", "ignore_index"])
def _kernel(
    logits, labels, masses, weights, lambdas, N, C, ignore_index,
    losses, terms, row_weight, gradient, doubt, remainder,
    WORK: tl.constexpr, MARGIN: tl.constexpr, CUT: tl.constexpr,
    ROWS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    i = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None, None]
    columns, ours = tl.arange(0, BLOCK)[None, None, :], i < N
    if remainder is not None:  # the second launch, for the rows in doubt
        ours &= tl.load(doubt + i, ours, 0) != 0
        if tl.max(ours.to(tl.int32)) == 0:
            return
    lambda_ce, lambda_bdc = tl.load(lambdas).to(WORK), tl.load(lambdas + 1).to(WORK)
    lambda_bec, zero = tl.load(lambdas + 2).to(WORK), tl.zeros((ROWS, 1, 1), WORK)
    y = tl.load(labels + i, ours, 0)
    counted = ours & (y != ignore_index) if masses is None else ours
    live, label_mass = counted & (y >= 0) & (y < C), zero + 1
    label = tl.load(logits + i * C + y, live, 0).to(WORK)
    if masses is not None:
        label_mass = tl.load(masses + i * C + y, live, 0).to(WORK)
    elif weights is not None:
        label_mass = tl.load(weights + y, live, 1).to(WORK)
    tl.store(row_weight + i, tl.where(counted, label_mass if masses is None else 1, 0), ours)

    top, lowest = tl.where((label < INF) & (label_mass < INF), label, INF), zero + INF
    for start in range(0, C, BLOCK):
        j = start + columns
        inside = live & (j < C) & (j != y)
        x = tl.where(inside, tl.load(logits + i * C + j, inside, 0).to(WORK), -INF)
        if masses is not None:
            mass = tl.load(masses + i * C + j, inside, 0)
            lowest = tl.minimum(lowest, tl.min(tl.where(mass > 0, x, INF), 2, keep_dims=True))
            x = tl.where((mass >= 0) & (mass < INF), x, INF)
        top = tl.maximum(top, tl.max(tl.where(x < INF, x, INF), 2, keep_dims=True))
    broken = counted & ~(live & (top < INF) & (label_mass >= 0))
    impossible = counted & (label_mass > 0) & (tl.minimum(lowest, label) == -INF)
    live &= ~broken & ~impossible & (label_mass > 0)
    top, label = tl.where(live, top, 0), tl.where(live, label, 0)

    count, mean, all_odds, near_mass, far_mass = zero, zero, zero, zero, zero
    low, high = zero + INF, zero - INF
    for start in range(0, C, BLOCK):
        j = start + columns
        x, other, near, far = _read(logits, masses, i * C + j, live & (j < C) & (j != y), top)
        gap = tl.where(other > 0, x - top, 0)
        count, mean = count + _total(other), mean + _total(gap)
        all_odds += _total(other * tl.exp(gap))
        near_mass, far_mass = near_mass + _total(near), far_mass + _total(far)
        low = tl.minimum(low, tl.min(tl.where(other > 0, x, INF), 2, keep_dims=True))
        high = tl.maximum(high, tl.max(tl.where(other > 0, x, -INF), 2, keep_dims=True))
    low, high = tl.where(count > 0, low, top), tl.where(count > 0, high, top)
    centre = tl.minimum(tl.maximum(top + mean / tl.maximum(count, 1), low), high)
    bottom = tl.maximum(
        tl.where(live & (lowest < low), lowest, low) - centre, low - centre - MARGIN
    )
    step = 2 / (high - centre - bottom + MARGIN) * PI

    present = (label - top >= -ABSENT).to(WORK)
    label_bdc, label_bec = label_mass / tl.maximum(count, 1), label_mass * _per_pair(count)
    near_bdc, near_bec = 1 / tl.maximum(count + present - 1, 1), _per_pair(count + present - 1)
    far_bdc, far_bec = 1 / (count + present), _per_pair(count + present)
    rest_bdc = near_mass * near_bdc + far_mass * far_bdc
    every_pair = label_bec + near_mass * near_bec + far_mass * far_bec
    whole = label_mass + near_mass + far_mass
    per_odds = lambda_ce * whole / (all_odds + tl.exp(label - top))

    ce = label_mass * (top - label) + whole * _log1p(all_odds + _expm1(label - top))
    bec = tl.where(count > 1, label_mass, 0) + tl.where(near_bec > 0, near_mass, 0)
    bec = (bec + tl.where(far_bec > 0, far_mass, 0)) * LN2
    bdc, balance, height, mass_norm, norm = zero, zero, zero, zero, zero
    for start in range(0, C, BLOCK):
        j = start + columns
        x, other, near, far = _read(logits, masses, i * C + j, live & (j < C) & (j != y), top)
        gap = tl.where(other + far > 0, x - label, 0)
        decay, below = tl.exp(-tl.abs(gap)), tl.where(other + far > 0, top - x, 0)
        sigmoid, bend = 1 / (1 + decay), _log1p(decay)
        its_bdc = other * label_bdc * (tl.maximum(gap, 0) + bend)
        slope = lambda_bdc * label_bdc * other * tl.where(gap > 0, sigmoid, decay * sigmoid)
        slope += per_odds * other * tl.exp(-below)
        pairs = tl.zeros_like(slope)
        if masses is not None:
            own, less = near * near_bdc + far * far_bdc, _expm1(-tl.abs(gap))
            outside = present * other * ((near_mass - near) * near_bec + far_mass * far_bec)
            centred = tl.where(other + far > 0, x - centre, 0)
            place = tl.maximum(centred, bottom)
            its_bdc += own * (present * (tl.maximum(-gap, 0) + bend) - other * LN2)
            its_bdc += own * count * (LN2 + place * 0.5 - centred) + other * place * rest_bdc * 0.5
            ce += _total((near + far) * below)
            bec += _total(outside * (tl.abs(gap) + 2 * (bend - LN2)))
            slope += lambda_bec * outside * tl.where(gap > 0, -less, less) * sigmoid
            slope -= lambda_bdc * present * own * tl.where(gap > 0, decay * sigmoid, sigmoid)
            slope -= lambda_ce * (near + far)
            pairs = 0.5 * lambda_bdc * (other * rest_bdc - own * count)
            height += _total(own * count * tl.maximum(place, 0))
            mass_norm += _total((near + far) * (near + far))
        bdc, balance = bdc + _total(its_bdc), balance - _total(slope)
        slope = tl.where(live, slope + pairs, tl.where(broken, INF - INF, 0))
        _write(gradient, remainder, i * C + j, ours & (j < C), slope)

    for first in range(0, (tl.max(1 / step * CUT) + 0.5).to(tl.int32), TERMS):
        w = step * ((first + tl.arange(0, TERMS)[None, :, None]).to(WORK) + 0.5)
        b = tl.where(w > CUT, 0, -4 * step * tl.exp(-w * PI) / _expm1(-2 * w * PI))
        re, im, near_re, near_im, bdc_re, bdc_im = w * 0, w * 0, w * 0, w * 0, w * 0, w * 0
        for start in range(0, C, BLOCK):
            j = start + columns
            x, other, near, far = _read(logits, masses, i * C + j, live & (j < C) & (j != y), top)
            less, sin = _turn(w * tl.where(other + far > 0, tl.maximum(x - centre, bottom), 0))
            re, im = re + _total(other * less), im + _total(other * sin)
            if masses is not None:
                own = near * near_bdc + far * far_bdc
                near_re, near_im = near_re + _total(near * less), near_im + _total(near * sin)
                bdc_re, bdc_im = bdc_re + _total(own * less), bdc_im + _total(own * sin)
        energy = near_bec * (near_mass * re + near_re * (count + re) + near_im * im)
        energy -= 0.5 * every_pair * (re * (2 * count + re) + im * im)
        bec += tl.sum(b / w * energy, 1, keep_dims=True)
        energy = rest_bdc * re + bdc_re * (count + re) + bdc_im * im
        bdc -= tl.sum(0.5 * b / w * energy, 1, keep_dims=True)
        pull, push, norm = 0.5 * lambda_bdc, lambda_bec * near_bec, zero
        pull_re = pull * (rest_bdc + bdc_re) - push * (near_mass + near_re)
        pull_im = pull * bdc_im - push * near_im
        tl.debug_barrier()  # here and below: a gradient's reader may not be its writer
        for start in range(0, C, BLOCK):
            j = start + columns
            at, inside = i * C + j, live & (j < C) & (j != y)
            x, other, near, far = _read(logits, masses, at, inside, top)
            less, sin = _turn(w * tl.where(other + far > 0, tl.maximum(x - centre, bottom), 0))
            force = sin * (count + re) - (less + 1) * im
            pairs = force * other * lambda_bec * every_pair
            if masses is not None:
                own = near * near_bdc + far * far_bdc
                pairs += force * (pull * own - push * near)
                pairs += other * (sin * pull_re - (less + 1) * pull_im)
            slope = tl.sum(b * pairs, 1, keep_dims=True) + tl.load(gradient + at, inside, 0)
            if remainder is not None:
                slope += tl.load(remainder + at, inside, 0)
            norm += _total(slope * slope)
            tl.debug_barrier()
            _write(gradient, remainder, at, inside, slope)

    tl.store(gradient + i * C + y, balance, live)
    flaw = tl.where(broken, INF - INF, tl.where(impossible, INF, zero))
    loss = tl.where(lambda_ce > 0, lambda_ce * ce, 0)  # a term that is left out may be infinite
    loss += tl.where(lambda_bdc > 0, lambda_bdc * bdc, 0)
    tl.store(losses + i, tl.where(live, loss + lambda_bec * bec, flaw), ours)
    tl.store(terms + 3 * i, tl.where(live, ce, flaw), ours)
    tl.store(terms + 3 * i + 1, tl.where(live, bdc, flaw), ours)
    tl.store(terms + 3 * i + 2, tl.where(live, bec, flaw), ours)
    if masses is not None:
        size = tl.sqrt(norm + balance * balance) * GRADIENT_CANCELS
        sure = size >= tl.sqrt(mass_norm) * (lambda_ce + lambda_bdc)
        sure &= height <= tl.maximum(bdc, 1) * VALUE_CANCELS
        tl.store(doubt + i, (live & ~sure).to(tl.int32), ours)
