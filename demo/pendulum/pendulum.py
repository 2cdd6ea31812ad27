"""Measure gravity from the swing of a pendulum."""

import csv
import math
import statistics
from itertools import pairwise
from pathlib import Path

LENGTH_M = 0.994  # measured, from pivot to bob


def load(path):
    """The readings, as (seconds, degrees)."""
    with open(path, newline="") as file:
        rows = csv.DictReader(file)
        return [(float(r["time_s"]), float(r["angle_deg"])) for r in rows]


def crossings(swing):
    """The times at which the bob passes the vertical."""
    times = []
    for (t0, a0), (t1, a1) in pairwise(swing):
        if a0 * a1 < 0:
            times.append(t0 + (t1 - t0) * a0 / (a0 - a1))
    return times


def period(swing):
    return statistics.mean(b - a for a, b in pairwise(crossings(swing)))


def gravity(seconds):
    """In m/s², for a pendulum with this period."""
    return 4 * math.pi**2 * LENGTH_M / seconds**2


def main():
    swing = load(Path(__file__).with_name("swing.csv"))
    seconds = period(swing)
    print(f"period  {seconds:.3f} s")
    print(f"g       {gravity(seconds):.2f} m/s^2")


if __name__ == "__main__":
    main()
