"""An instance as CasADi functions, with its derivatives assembled from the tape.

Each step works element by element, so its Jacobian is `diag(slope) G` and its part of the Hessian is
`G' diag(weight * curvature) G`, where G is the Jacobian of its argument. Writing that out costs a few sparse products,
where CasADi's general method colours a graph and then runs the tape once for each colour.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import casadi
import numpy as np

from modelang.compiler import tape as tapes
from modelang.compiler.instance import Instance
from modelang.compiler.matrix import Affine, Floats

_FUNCTIONS: dict[str, Any] = {
    "abs": casadi.fabs,
    "divide": casadi.rdivide,
    "multiply": casadi.times,
    "square": lambda x: x * x,
}


@dataclass(eq=False)
class _Vector:
    """Symbols, and the vectors from which they were computed, each with the matrix of its derivatives."""

    value: Any
    sources: list[tuple[_Vector, Any]] = field(default_factory=list)
    curvatures: dict[tuple[int, int], Any] = field(default_factory=dict)
    """For the outputs of a step: the second derivatives by each pair of its sources, element by element."""
    is_variables: bool = False
    _jacobian: Any = None

    def jacobian(self, count: int) -> Any:
        if self._jacobian is None:
            parts = [
                slope if source.is_variables else casadi.mtimes(slope, source.jacobian(count))
                for source, slope in self.sources
            ]
            self._jacobian = _total(parts, self.value.numel(), count)
        return self._jacobian


def _total(parts: list[Any], height: int, width: int) -> Any:
    """A sum of sparse matrices. Each addition copies both its terms, so the two sparsest are always added next."""
    while len(parts) > 1:
        first, second, *rest = sorted(parts, key=casadi.MX.nnz)
        parts = [first + second, *rest]
    return parts[0] if parts else casadi.MX(height, width)


def _dense(values: Floats) -> Any:
    return casadi.MX(casadi.DM(values.tolist()))


def function_for(operation: str) -> Any:
    """CasADi's form of an elementwise operation."""
    return _FUNCTIONS.get(operation) or getattr(casadi, operation)


def columns_between(matrix: Any, first: int, stop: int) -> Any:
    """Some columns of a SciPy matrix that is stored by columns, as CasADi's numbers. Those past its width are empty."""
    starts = matrix.indptr[np.minimum(np.arange(first, stop + 1), matrix.shape[1])]
    entries = slice(starts[0], starts[-1])
    pattern = casadi.Sparsity(
        matrix.shape[0], stop - first, (starts - starts[0]).tolist(), matrix.indices[entries].tolist()
    )
    return casadi.DM(pattern, casadi.DM(matrix.data[entries].tolist()))


class _Arithmetic:
    """The columns are a list of vectors: the variables, and then the outputs of each step."""

    def __init__(self, instance: Instance) -> None:
        self.firsts = [0, *(step.first for step in instance.tape)]
        self.made: list[_Vector] = []

    def affine(self, affine: Affine, columns: list[_Vector]) -> list[_Vector]:
        matrix, sources = affine.matrix.csc, []
        used = np.flatnonzero(np.diff(matrix.indptr))
        while len(used):
            place = bisect_right(self.firsts, used[0]) - 1
            first, size = self.firsts[place], columns[place].value.numel()
            sources.append((columns[place], casadi.MX(columns_between(matrix, first, first + size))))
            used = used[used >= first + size]
        value = _dense(affine.constant) if affine.constant.any() else casadi.MX.zeros(len(affine))
        for source, part in sources:
            value = casadi.mac(part, source.value, value)
        self.made.append(_Vector(value, sources))
        return self.made[-1:]

    def apply(self, step: tapes.Step, arguments: list[list[_Vector]]) -> list[_Vector]:
        inputs = [argument[0] for argument in arguments]
        first, last = inputs[0].value, inputs[-1].value
        if step.operation == "logsumexp":
            result = self._log_sum_exp(step, inputs[0])
        elif step.segments is not None:
            result = _extreme(step, inputs[0])
        elif step.operation == "square":
            result = _Vector(first**2, [(inputs[0], casadi.diag(2 * first))], {(0, 0): 2})
        elif step.operation == "multiply":
            sources = [(inputs[0], casadi.diag(last)), (inputs[1], casadi.diag(first))]
            result = _Vector(first * last, sources, {(0, 1): 1})
        else:
            result = _elementwise(step.operation, inputs)
        self.made.append(result)
        return [result]

    def _log_sum_exp(self, step: tapes.Step, argument: _Vector) -> _Vector:
        """`m + log(sum(exp(a - m)))`. It is the same function for any m, so m passes for a constant in derivatives."""
        largest = _reduced(step, argument.value, casadi.fmax)
        shifted = _Vector(argument.value - casadi.vec(largest[step.row_outputs.tolist()]), argument.sources)
        powers = _elementwise("exp", [shifted])
        adding = casadi.MX(casadi.DM(_pattern(step), 1.0))
        total = _Vector(casadi.mtimes(adding, powers.value), [(powers, adding)])
        logarithm = _elementwise("log", [total])
        logarithm.value += largest
        self.made += [shifted, powers, total]
        return logarithm

    def join(self, columns: list[_Vector], outputs: list[_Vector]) -> list[_Vector]:
        return columns + outputs


def _elementwise(operation: str, inputs: list[_Vector]) -> _Vector:
    function = function_for(operation)
    moving = [vector for vector in inputs if vector.sources]
    symbols = [casadi.MX.sym("argument", vector.value.numel()) for vector in moving]
    value = function(*(symbols[moving.index(vector)] if vector.sources else vector.value for vector in inputs))
    slopes = [casadi.gradient(casadi.sum1(value), symbol) for symbol in symbols]
    pairs = [(one, other) for one in range(len(symbols)) for other in range(one, len(symbols))]
    curvatures = [casadi.gradient(casadi.sum1(slopes[one]), symbols[other]) for one, other in pairs]
    value, *rest = casadi.graph_substitute([value, *slopes, *curvatures], symbols, [vector.value for vector in moving])
    sources = [(vector, casadi.diag(slope)) for vector, slope in zip(moving, rest, strict=False)]
    return _Vector(value, sources, dict(zip(pairs, rest[len(moving) :], strict=True)))


def _pattern(step: tapes.Step) -> Any:
    """A row for each output, with an entry for each row of its segment."""
    outputs = step.row_outputs.tolist()
    return casadi.Sparsity(step.size, len(outputs), list(range(len(outputs) + 1)), outputs)


def _reduced(step: tapes.Step, vector: Any, pick: Callable[[Any, Any], Any]) -> Any:
    """The least or greatest of each segment. Each round pairs every row with one twice as far on as the last did."""
    assert step.segments is not None
    rows = np.arange(step.segments[-1])
    lasts = step.segments[1:][step.row_outputs] - 1
    stride = 1
    while stride < np.diff(step.segments).max():
        vector = pick(vector, casadi.vec(vector[np.minimum(rows + stride, lasts).tolist()]))
        stride *= 2
    return casadi.vec(vector[step.segments[:-1].tolist()])


def _extreme(step: tapes.Step, argument: _Vector) -> _Vector:
    """A `min` or `max` that could not be rewritten. Pieces that tie share the slope."""
    outputs = step.row_outputs.tolist()
    value = _reduced(step, argument.value, casadi.fmax if step.operation == "max" else casadi.fmin)
    attains = argument.value == casadi.vec(value[outputs])
    ties = casadi.mtimes(casadi.DM(_pattern(step), 1.0), attains)
    return _Vector(value, [(argument, casadi.MX(_pattern(step), attains / casadi.vec(ties[outputs])))])


def _weights(made: list[_Vector], seeds: dict[_Vector, Any]) -> dict[_Vector, Any]:
    """The derivative, by every vector, of the sum of some vectors times their seeds. Seeds and derivatives are rows."""
    weights = dict(seeds)
    for vector in reversed(made):
        for source, slope in vector.sources if vector in weights else ():
            part = casadi.mtimes(weights[vector], slope)
            weights[source] = weights[source] + part if source in weights else part
    return weights


def program(instance: Instance) -> tuple[Any, dict[str, Any]]:
    """The problem as `nlpsol` takes it, whatever its sense, and the functions for its derivatives."""
    count, arithmetic = instance.variable_count, _Arithmetic(instance)
    x, nothing = casadi.MX.sym("x", count), casadi.MX.sym("p", 0)
    variables = _Vector(x, is_variables=True)
    columns = tapes.run(instance.tape, [variables], arithmetic)
    (objective,) = arithmetic.affine(instance.objective, columns)
    (rows,) = arithmetic.affine(Affine(instance.matrix, np.zeros(instance.row_count)), columns)
    f, g = objective.value, rows.value
    gradient = _weights(arithmetic.made, {objective: casadi.MX(1.0)}).get(variables, casadi.MX.zeros(1, count)).T

    objective_weight, duals = casadi.MX.sym("lam_f"), casadi.MX.sym("lam_g", instance.row_count)
    weights = _weights(arithmetic.made, {objective: objective_weight, rows: duals.T})
    parts = []
    for vector in arithmetic.made:
        for (one, other), curvature in vector.curvatures.items() if vector in weights else ():
            left, right = (vector.sources[place][0].jacobian(count) for place in (one, other))
            part = casadi.mtimes(left.T, casadi.mtimes(casadi.diag(weights[vector].T * curvature), right))
            parts.append(casadi.triu(part if one == other else part + part.T))
    hessian = _total(parts, count, count)

    return casadi.Function("nlp", [x, nothing], [f, g], ["x", "p"], ["f", "g"]), {
        "grad_f": casadi.Function("nlp_grad_f", [x, nothing], [f, casadi.densify(gradient)]),
        "jac_g": casadi.Function("nlp_jac_g", [x, nothing], [g, rows.jacobian(count)]),
        "hess_lag": casadi.Function("nlp_hess_l", [x, nothing, objective_weight, duals], [hessian]),
    }
