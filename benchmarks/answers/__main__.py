"""Runs the classes that are named, or all of them."""

import argparse
from importlib import import_module

from benchmarks.answers.comparing import compare

CLASSES = ("qps", "cones", "lps", "logic", "milps", "miqps", "nlps", "power_flow")

parser = argparse.ArgumentParser(prog="python -m benchmarks.answers", description=__doc__)
parser.add_argument("classes", nargs="*", metavar="CLASS", help=", ".join(CLASSES))
parser.add_argument("--only", default="", help="a part of the models' names")
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
if unknown := set(arguments.classes) - set(CLASSES):
    parser.error(f"there is no class {unknown.pop()}")
for name in arguments.classes or CLASSES:
    module = import_module(f"benchmarks.answers.{name}")
    print(f"\n### {name}\n\n{module.__doc__}\n", flush=True)
    if cases := [case for case in module.CASES if arguments.only in case.name]:
        compare(cases, module.PEER, arguments.seed)
