#!/usr/bin/env python3
"""Compares two builds of ferry_bench: compare.py OLD NEW [--rounds N] [--json FILE] [REGEX ...]

The builds take turns on the rows of each REGEX, so that both meet the same load on a shared host. A row's figure is its
median over the rounds. Rows that only one build has are left out. Exits with 1 if a row is more than 5% worse.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict

WORST_RATIO = 1.05


def measure(program, rows):
    """Each row's microseconds, or its bytes if it is not timed."""
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        subprocess.run([program, f"--benchmark_filter={rows}", f"--json={file.name}"], check=True,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return {row["name"].split("/iterations:")[0]: row["real_time"] or row["bytes"]
                for row in json.load(file)["benchmarks"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("rows", nargs="*", default=["."])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", help="where to keep every figure")
    options = parser.parse_intermixed_args()

    figures = defaultdict(lambda: {"old": [], "new": []})
    for number in range(options.rounds):
        for rows in options.rows:
            for build in ("old", "new") if number % 2 == 0 else ("new", "old"):
                for name, figure in measure(getattr(options, build), rows).items():
                    figures[name][build].append(figure)
        if options.json:
            with open(options.json, "w", encoding="utf-8") as file:
                json.dump(figures, file)

    medians = {name: [statistics.median(row[build]) for build in ("old", "new")]
               for name, row in figures.items() if row["old"] and row["new"]}
    worse = 0
    for name, (old, new) in sorted(medians.items(), key=lambda row: row[1][1] / row[1][0]):
        worse += new / old > WORST_RATIO
        print(f"{name:32} {old:14.1f} {new:14.1f} {new / old:6.2f}")
    print(f"{worse} of {len(medians)} rows are more than 5% worse")
    return 1 if worse else 0


if __name__ == "__main__":
    sys.exit(main())
