"""Values that change as a run goes on. Each has a length of its own, whatever the run's is."""

_SCORE_DIVISORS = ((0.75, 100), (0.6, 20), (0.5, 10), (0.25, 2))


def linear(start: float, end: float, length: int, count: int) -> float:
    """From `start` to `end` over `length`, and `end` after that."""
    return start + (end - start) * min(count / length, 1.0)


def inverse(start: float, end: float, length: int, count: int) -> float:
    """Half of `start` after `length`, a third after twice that, and never below `end`."""
    return max(start / (1 + count / length), end)


def triangle(start: float, end: float, length: int, count: int) -> float:
    """From `start` to `end` and back, once in each `length`."""
    return end + (start - end) * abs(1 - 2 * (count % length) / length)


def share_by_score(score: float, winning_score: float) -> float:
    """The share of the learning rate that is left as `score` nears `winning_score`."""
    return next((1 / d for passed, d in _SCORE_DIVISORS if score > passed * winning_score), 1.0)


def is_due(every: int, before: int, after: int) -> int:
    """How many multiples of `every` a counter passed on its way from `before` to `after`."""
    return after // every - before // every
