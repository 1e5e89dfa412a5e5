"""From a declared model to one that is loaded in Gurobi: directly, and through Pyomo.

Gurobi gets a work limit of zero, so it stops as soon as it has the model. The free edition refuses the model's size at
that same moment. Both of modelang's routes include compiling. Pyomo by itself starts from a finished, hand-tuned
ConcreteModel, and uses its quickest interface.
"""

from __future__ import annotations

import argparse
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from statistics import geometric_mean
from typing import Any

import numpy as np

import modelang as ml
from benchmarks import models, peers
from benchmarks.problems import GENERATORS
from benchmarks.timing import print_head, print_row, seconds

SIZES = {"pmedian": (100, 300), "flow": (10_000, 100_000), "lots": (10_000, 100_000)}
NO_WORK = {"WorkLimit": 0}
SIZE_LIMIT_EXCEEDED = 10010


@contextmanager
def free_edition() -> Iterator[None]:
    """Lets Gurobi's refusal of a model's size pass, and no other error."""
    try:
        yield
    except Exception as error:
        if getattr(error.__cause__ or error, "errno", None) != SIZE_LIMIT_EXCEEDED:
            raise


def by_modelang(unsolved: list[ml.Model], via: str | None) -> None:
    with free_edition():
        unsolved.pop().solve("gurobi", via=via, options=NO_WORK)


def by_pyomo(concrete: Any) -> None:
    solver = import_module("pyomo.environ").SolverFactory("gurobi_direct_v2")
    with free_edition():
        solver.solve(concrete, options=NO_WORK, load_solutions=False)


def measure(name: str, size: int, rounds: int) -> list[float]:
    data = GENERATORS[name](size, np.random.default_rng(0))
    # A model keeps what it has compiled, so each timing gets one of its own.
    unsolved = [getattr(models, name)(data) for _ in range(2 * rounds)]
    routes = [partial(by_modelang, unsolved, via) for via in (None, "pyomo")]
    return seconds(*routes, partial(by_pyomo, getattr(peers.Pyomo(), name)(data)), rounds=rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    if find_spec("gurobipy") is None:
        print("This needs Gurobi: pip install gurobipy")
        return
    # Pyomo warns of a deprecated call in its own interface.
    logging.getLogger("pyomo").setLevel(logging.ERROR)
    measure("pmedian", 50, rounds=1)  # So that the lazy imports are done.
    print_head("Model", "Size", "Direct, s", 'via="pyomo", s', "Ratio", "Pyomo by itself, s", "Ratio")
    ratios = []
    for name, sizes in SIZES.items():
        for size in sizes:
            direct, routed, alone = measure(name, size, rounds)
            ratios.append((routed / direct, alone / direct))
            print_row(name, f"{size:,}", direct, routed, routed / direct, alone, alone / direct)
    over_routed, over_alone = map(geometric_mean, zip(*ratios, strict=True))
    print_row("geometric mean", "", "", "", over_routed, "", over_alone)


if __name__ == "__main__":
    main()
