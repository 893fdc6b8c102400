"""Shortens a walk that breaks a promise.

Hypothesis's own shrinker needs hundreds of replays that all agree. Here each takes seconds, and a race may not repeat.
"""


def shrink(steps, steps_until_broken):
    """`steps_until_broken` replays steps. It gives how many were needed, or None if the promise was kept."""
    size = max(len(steps) // 2, 1)
    while True:
        before = len(steps)
        end = len(steps)
        while end > 0:
            start = max(end - size, 0)
            shorter = steps[:start] + steps[end:]
            if needed := steps_until_broken(shorter) if shorter else None:
                steps = shorter[:needed]
            end = min(start, len(steps))
        if size == 1 and len(steps) == before:
            return steps
        size = max(min(size // 2, len(steps) // 2), 1)
