"""A problem for a global solver, searched until a checked solution is within the gap of a bound that counts.

Usually that is one run. But a solver's bound does not count while a big-M is so large that its tolerances hide real
amounts, or while a term can pass its infinity (`verdict.trust`). Then:

1. Each big-M is cut down to what the bounds, the rows and the best objective so far need (`switches`).
2. For a first solution, and so a limit on the objective, the solver gets the big-Ms capped at a sure size.
3. What is still unsafe is branched on here (`search`). Each node's bound is that of a relaxation without it.

An exact solver needs none of this. Structured constraints that a solver takes as they are stay on the tape, and a
problem that has no other steps counts as linear (`Capabilities.is_linear`).

`bounding` makes the runs on one node, and `incumbent` keeps the best solution. Objective values are kept as *levels*:
with their constant, and signed so that lower is better.
"""
