#!/usr/bin/env python3
"""Compares two builds of ferry_bench: compare.py OLD NEW [--rounds N] [--again N] [REGEX ...]

The builds take turns on the rows of each REGEX, so that both meet the same load on a shared host. A row's figure is its
median over the rounds. Rows that only one build has are left out.

Among many rows, some look worse by chance. So those that look more than 5% worse are measured again from nothing, for
more rounds. Exits with 1 if one is then still that much worse.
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


def worse_rows(old_program, new_program, filters, rounds):
    """Prints the medians and their ratio for each row, and returns the names of those that are too much worse."""
    old, new = defaultdict(list), defaultdict(list)
    turns = [(old_program, old), (new_program, new)]
    for _ in range(rounds):
        for rows in filters:
            for program, figures in turns:
                for name, figure in measure(program, rows).items():
                    figures[name].append(figure)
        turns.reverse()

    medians = {name: (statistics.median(old[name]), statistics.median(new[name])) for name in old.keys() & new.keys()}
    for name, (before, after) in sorted(medians.items(), key=lambda row: row[1][1] / row[1][0]):
        print(f"{name:32} {before:14.1f} {after:14.1f} {after / before:6.2f}")
    worse = [name for name, (before, after) in medians.items() if after / before > WORST_RATIO]
    print(f"{len(worse)} of {len(medians)} rows are more than 5% worse over {rounds} rounds", flush=True)
    return worse


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("rows", nargs="*", default=["."])
    parser.add_argument("--rounds", type=int, default=3, help="rounds for every row")
    parser.add_argument("--again", type=int, default=9, help="rounds for the rows that look worse")
    options = parser.parse_intermixed_args()

    worse = worse_rows(options.old, options.new, options.rows, options.rounds)
    if worse and options.again:
        worse = worse_rows(options.old, options.new, [f"^({'|'.join(worse)})/"], options.again)
    return 1 if worse else 0


if __name__ == "__main__":
    sys.exit(main())
