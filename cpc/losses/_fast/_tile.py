# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""The CPU's kernel, for the formulas of `_series`.

It works on a tile, WIDTH lanes wide. A long row is a tile, and all lanes *share* its totals. Short
rows have a lane each. The same code serves both, so a row's numbers are lanes too.
"""

from math import inf, log, nan, pi

from numba.extending import register_jitable

from cpc.losses._fast import _lanes
from cpc.losses._fast._lanes import (
    BLOCK,
    like,
    load,
    load_block,
    max_of,
    min_of,
    store,
    store_block,
    sum_of,
    where,
)
from cpc.losses._fast._series import ABSENT, GRADIENT_CANCELS, VALUE_CANCELS

LN2 = log(2)
# A rotation leads from one term to the next. Chebyshev's recurrence takes half the time, but its
# rounding grows with the square of the number of terms, so it serves only up to this many.
_SHORT = 48
_PART = 64  # steps of a float32 sum, after which it starts afresh to keep the rounding small
OPTIONS = {"_nrt": False, "error_model": "numpy"}  # no counting of references, no checks
compiled = register_jitable(**OPTIONS)
inlined = register_jitable(forceinline=True, **OPTIONS)


@inlined
def _exp(x, least):
    """exp(x) and expm1(x), for x <= 0. Below ``least``, where it would underflow, exp is 0."""
    safe = max(x, least)
    n, power = _lanes.power_of_two(safe * (1 / LN2) - 0.5)
    rest = safe - n * LN2
    rest *= _lanes.expm1_over_x(rest)
    return where(x > least, power * rest + power, 0), power * rest + (power - 1)


@inlined
def _doubled(cos_less_1, sin):
    return -2 * sin * sin, 2 * sin * (cos_less_1 + 1)


@inlined
def _total(array, lanes, shared):
    return like(array, sum_of(lanes)) if shared else like(array, lanes)


@inlined
def _totals(sums, k, shared):
    return _total(sums, load(sums, k), shared), _total(sums, load(sums, k + 1), shared)


@inlined
def _largest(array, lanes, shared):
    return like(array, max_of(lanes)) if shared else lanes


@inlined
def _per_pair(count):
    return where(count > 1, 1 / (count * (count - 1)), 0)


@inlined
def _add_to(sums, k, re, im):
    store(sums, k, load(sums, k) + sum_of(re))
    store(sums, k + 1, load(sums, k + 1) + sum_of(im))


@compiled
def _sum_turns(cos, sin, weights, length, terms, sums, saved):
    """Rows 2k and 2k + 1 of ``sums`` get the weighted sums of cos(w_k x) - 1 and sin(w_k x)."""
    for k in range(2 * terms):
        store(sums, k, 0)
    for t in range(length):
        if t > 0 and t % _PART == 0:
            for k in range(2 * terms):
                store(saved, k, load(sums, k) + load(saved, k) if t > _PART else load(sums, k))
                store(sums, k, 0)
        re, im = load_block(cos, t), load_block(sin, t)
        less, s = _doubled(re, im)
        c, re_step, im_step = less + 1, less, s
        if weights is not None:
            weight = load_block(weights, t)
            re, im, re_step, im_step = weight * re, weight * im, weight * less, weight * s
        if terms > _SHORT:
            for k in range(0, 2 * terms, 2):
                _add_to(sums, k, re, im)
                re, im = re * c + (re_step - im * s), im * c + (im_step + re * s)
        else:
            c, re_step, re_before, im_before = 2 * c, 2 * re_step, re, 0 - im
            for k in range(0, 2 * terms, 2):
                _add_to(sums, k, re, im)
                re, re_before = re * c + (re_step - re_before), re
                im, im_before = im * c - im_before, im
    for k in range(2 * terms if length > _PART else 0):
        store(sums, k, load(sums, k) + load(saved, k))


@inlined
def _force(cos_less_1, sin, sums, terms):
    """The sum over k of Im(exp(i w_k x) conj(sums_k)), by Horner's rule or by Clenshaw's."""
    less, s = _doubled(cos_less_1, sin)
    re = im = re_after = im_after = s * 0
    if terms > _SHORT:
        c = less + 1
        for k in range(2 * terms - 2, -1, -2):
            re, im = re * c + (load(sums, k) + im * s), im * c + (load(sums, k + 1) - re * s)
    else:
        c = 2 * less + 2
        for k in range(2 * terms - 2, -1, -2):
            re, re_after = re * c + (load(sums, k) - re_after), re
            im, im_after = im * c + (load(sums, k + 1) - im_after), im
    return sin * (re + re_after) - (cos_less_1 + 1) * (im - im_after)


@compiled
def solve(tile, masses, sums, rows, shared, settings):
    """Turn ``tile[0]`` from the logits beside the label into their gradient, and fill ``rows``."""
    x, odds, others, cos, sin = tile[0], tile[1], tile[2], tile[3], tile[4]
    lambda_ce, lambda_bdc, lambda_bec, margin, cut = settings
    length, least = len(x) // BLOCK, -87.0 if x.itemsize == 4 else -708.0
    label, label_mass = like(x, load(rows, 0)), like(x, load(rows, 1))
    zero, nothing = like(x, 0), like(rows, 0)  # long sums start from the second, a float64

    high = zero - inf
    for t in range(length):
        high = max(high, max_of(min(load_block(x, t), inf)))  # NaN becomes inf
    high = _largest(x, high, shared)
    top = max(high, min(label, inf))

    # Which classes are present, and the series that covers them.
    count, mean, low, lowest = zero, zero, zero + inf, zero + inf
    all_odds, near_mass, far_mass = nothing, nothing, nothing
    for t in range(length):
        gap = load_block(x, t) - top
        is_near, odd = gap >= -ABSENT, _exp(gap, least)[0]
        other = where(is_near, zero + 1, 0)
        store_block(odds, t, odd)
        store_block(others, t, other)
        count += sum_of(other)
        mean += sum_of(where(is_near, gap, 0))
        all_odds += sum_of(odd)
        low = min(low, min_of(where(is_near, load_block(x, t), inf)))
        if masses is not None:
            mass = load_block(masses[0], t)
            store_block(masses[0], t, mass * other)
            store_block(masses[1], t, where(is_near, 0, mass))
            near_mass += sum_of(mass * other)
            far_mass += sum_of(where(is_near, 0, mass))
            lowest = min(lowest, min_of(where(mass > 0, load_block(x, t), inf)))
    count, all_odds = _total(x, count, shared), _total(x, all_odds, shared)
    near_mass, far_mass = _total(x, near_mass, shared), _total(x, far_mass, shared)
    low, lowest = 0 - _largest(x, 0 - low, shared), 0 - _largest(x, 0 - lowest, shared)
    low, high = where(count > 0, low, top), where(count > 0, high, top)
    centre = min(max(top + _total(x, mean, shared) / count, low), high)
    bottom = max(min(lowest, low) - centre, low - centre - margin)
    step = 2 * pi / (max(high - centre - bottom, 0) + margin)
    terms = int(max_of(cut / step) + 0.5)

    offset = nothing
    for t in range(length):
        place = max(load_block(x, t) - centre, bottom)
        if masses is None:
            place *= load_block(others, t)  # at 0, an absent class adds nothing to the sums
        angle = place * (step * 0.25)
        s, c = angle * _lanes.sin_over_x(angle * angle), _lanes.cos_of_x(angle * angle)
        store_block(cos, t, -2 * s * s)
        store_block(sin, t, 2 * s * c)
        if masses is not None:
            offset += sum_of(place * load_block(others, t))
    offset = _total(x, offset, shared)
    if masses is None:
        _sum_turns(cos, sin, None, length, terms, sums[0], sums[3])
    else:
        _sum_turns(cos, sin, others, length, terms, sums[0], sums[3])
        _sum_turns(cos, sin, masses[0], length, terms, sums[1], sums[3])
        _sum_turns(cos, sin, masses[1], length * (max_of(far_mass) > 0), terms, sums[2], sums[3])

    # What the label's mass, and a unit on a near or a far class, gives to each of its pairs.
    present = where(label - top >= -ABSENT, zero + 1, 0)
    label_bdc, label_bec = label_mass / max(count, 1), label_mass * _per_pair(count)
    near_bdc, near_bec = 1 / max(count + present - 1, 1), _per_pair(count + present - 1)
    far_bdc, far_bec = 1 / (count + present), _per_pair(count + present)
    rest_bdc = near_mass * near_bdc + far_mass * far_bdc
    every_pair = label_bec + near_mass * near_bec + far_mass * far_bec

    # The pairs without the label. The sums give their energy, and become the series of the force.
    pairs_bdc, pairs_bec, fall = zero, zero, _exp(step * -pi, least)
    decay, less = _exp(step * (-pi / 2), least)
    for k in range(0, 2 * terms, 2):
        w = step * (0.5 * k + 0.5)
        a = where(w > cut, 0, -2 * step * decay / (less * (decay + 1) * w))
        b, decay, less = 2 * a * w, decay * fall[0], less * fall[0] + fall[1]
        re, im = _totals(sums[0], k, shared)
        pairs_bec -= a * every_pair * (re * (2 * count + re) + im * im)
        store(sums[0], k, b * (count + re))
        store(sums[0], k + 1, b * im)
        if masses is not None:
            near_re, near_im = _totals(sums[1], k, shared)
            far_re, far_im = _totals(sums[2], k, shared)
            bdc_re = near_bdc * near_re + far_bdc * far_re
            bdc_im = near_bdc * near_im + far_bdc * far_im
            pairs_bdc -= a * (rest_bdc * re + bdc_re * (count + re) + bdc_im * im)
            pairs_bec += 2 * a * near_bec * (near_mass * re + near_re * (count + re) + near_im * im)
            pull, push = b * (0.5 * lambda_bdc), b * lambda_bec * near_bec
            store(sums[1], k, pull * (rest_bdc + bdc_re) - push * (near_mass + near_re))
            store(sums[1], k + 1, pull * bdc_im - push * near_im)

    # The pairs with the label, and each class's gradient. The label's makes their sum zero.
    label_odds, label_less = _exp(label - top, least)
    whole = label_mass + near_mass + far_mass
    per_odds = lambda_ce * whole / (all_odds + label_odds)
    ce, bdc, bec, balance = nothing, nothing, nothing, nothing
    height, mass_norm, norm = zero, zero, zero
    for t in range(length):
        other = active = load_block(others, t)
        if masses is not None:
            near, far = load_block(masses[0], t), load_block(masses[1], t)
            active = other + far
        gap = where(active > 0, load_block(x, t) - label, 0)
        size = max(gap, 0 - gap)
        decay, less = _exp(0 - size, least)
        sigmoid, ratio = 1 / (decay + 1), decay / (decay + 2)
        bend = 2 * ratio * _lanes.atanh_over_x(ratio * ratio)  # log1p(decay)
        its_bdc = other * label_bdc * (max(gap, 0) + bend)
        slope = lambda_bdc * label_bdc * other * where(gap > 0, sigmoid, decay * sigmoid)
        slope += per_odds * load_block(odds, t)
        force = _force(load_block(cos, t), load_block(sin, t), sums[0], terms)
        pairs = other * force * (lambda_bec * every_pair)
        if masses is not None:
            own = near * near_bdc + far * far_bdc
            outside = present * other * ((near_mass - near) * near_bec + far_mass * far_bec)
            centred = where(active > 0, load_block(x, t) - centre, 0)
            place = max(centred, bottom)
            its_bdc += own * (present * (max(0 - gap, 0) + bend) + offset * 0.5 - other * LN2)
            its_bdc += own * count * (LN2 + place * 0.5 - centred)
            ce += sum_of((near + far) * where(active > 0, top - load_block(x, t), 0))
            bec += sum_of(outside * (size + 2 * (bend - LN2)))
            slope += lambda_bec * outside * where(gap > 0, 0 - less, less) * sigmoid
            slope -= lambda_bdc * present * own * where(gap > 0, decay * sigmoid, sigmoid)
            slope -= lambda_ce * (near + far)
            pairs += other * _force(load_block(cos, t), load_block(sin, t), sums[1], terms)
            pairs += 0.5 * lambda_bdc * (other * rest_bdc - own * (count - force))
            pairs -= lambda_bec * near * near_bec * force
            height += sum_of(own * count * max(place, 0))
            mass_norm += sum_of((near + far) * (near + far))
            norm += sum_of((slope + pairs) * (slope + pairs))
        bdc, balance = bdc + sum_of(its_bdc), balance - sum_of(slope)
        store_block(x, t, slope + pairs)

    bdc, balance = _total(x, bdc, shared) + pairs_bdc, _total(x, balance, shared)
    paired = where(count > 1, label_mass, 0) + where(near_bec > 0, near_mass, 0)
    paired += where(far_bec > 0, far_mass, 0)
    norm = (_total(x, norm, shared) + balance * balance) * GRADIENT_CANCELS**2
    sure = norm >= _total(x, mass_norm, shared) * (lambda_ce + lambda_bdc) ** 2
    store(rows, 0, _total(x, ce, shared) + (like(rows, top) - label) * label_mass)
    store(rows, 2, bdc)
    store(rows, 3, _total(x, bec, shared) + pairs_bec + paired * LN2)
    store(rows, 4, whole)
    store(rows, 5, all_odds + label_less)
    store(rows, 6, balance)
    store(rows, 7, where(top >= inf, nan, min(lowest, label)))
    store(rows, 8, where(sure, max(1, bdc) * VALUE_CANCELS - _total(x, height, shared), -1))
