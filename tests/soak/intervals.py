"""Set operations on lists of (start, end) time intervals."""

import math


def compute_intersection(intervals, other_intervals):
    candidates = (
        (max(start, other_start), min(end, other_end))
        for start, end in intervals
        for other_start, other_end in other_intervals
    )
    return [(start, end) for start, end in candidates if start < end]


def exclude_intervals(intervals, excluded_intervals):
    for start, end in excluded_intervals:
        intervals = compute_intersection(intervals, [(-math.inf, start), (end, math.inf)])
    return intervals
