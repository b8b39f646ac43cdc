"""One-sided Clopper-Pearson limits, for counts that need not be whole.

SciPy has the beta quantile, but importing it takes a quarter of an hourly run. A test holds this to SciPy's values.
"""

from collections.abc import Callable
from math import exp, lgamma, log, log1p

_TINY = 1e-300
# No fleet will wait for more sessions than this.
_LARGEST_SIZE = 1e8


def lower_limit(share: float, size: float, confidence: float) -> float:
    hits = share * size
    return 0.0 if hits <= 0 else _solve(lambda x: _beta_cdf(x, hits, size - hits + 1) >= 1 - confidence, 0, 1)


def upper_limit(share: float, size: float, confidence: float) -> float:
    return 1.0 if share >= 1 else _solve(lambda x: _is_upper_within(share, size, confidence, x), 0, 1)


def size_needed(share: float, limit: float, confidence: float) -> float | None:
    """The effective size at which this share's upper limit would come down to `limit`."""
    if share >= limit:
        return None
    size = 1.0
    while not _is_upper_within(share, size, confidence, limit):
        size *= 2
        if size > _LARGEST_SIZE:
            return None
    return _solve(lambda each: _is_upper_within(share, each, confidence, limit), size / 2, size)


def _is_upper_within(share: float, size: float, confidence: float, limit: float) -> bool:
    return _beta_cdf(limit, share * size + 1, size - share * size) >= confidence


def _solve(holds: Callable[[float], bool], low: float, high: float) -> float:
    for _ in range(52):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def _beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, from whichever tail converges quickly."""
    return 1 - _beta_tail(1 - x, b, a) if x > (a + 1) / (a + b + 2) else _beta_tail(x, a, b)


def _beta_tail(x: float, a: float, b: float) -> float:
    """Its continued fraction, by Lentz's method."""
    if x <= 0:
        return 0.0
    fraction, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, 100_000):
        m = step // 2
        numerator = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = numerator * x / ((a + step - 1) * (a + step))
        lower = 1 / ((1 + term * lower) or _TINY)
        upper = (1 + term / upper) or _TINY
        fraction *= upper * lower
        if abs(upper * lower - 1) < 1e-14:
            break
    return exp(a * log(x) + b * log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b)) / (a * fraction)
