"""An awkward comprehension means what it means in plain Python, or is refused with its line."""

import itertools
import math
import random

import numpy as np
import pandas as pd
import pytest

import modelang as ml
from tests.core.plain import both_worlds, rows_of


@pytest.fixture
def worlds():
    m, real, plain = both_worlds(
        sets={"I": (["a", "b", "cd"], 1), "T": ([1, 2, 3, 4], 1), "ARCS": ([("a", "b"), ("b", "cd"), ("a", "cd")], 2)},
        families={"NEXT": ("I", {"a": ["b", "cd"], "b": ["cd"], "cd": []})},
        parameters={"c": (["I"], {"a": 2, "b": 0, "cd": -5}), "w": (["T"], {1: 1.5, 2: 2.5, 3: -3.5, 4: 7})},
        variables={"X": ["I"], "Y": ["T"], "F": ["ARCS"], "Z": []},
    )

    def guarded(function):
        try:
            return function()
        except Exception:
            return 0

    def sign(value):
        if value > 0:
            return 1
        return -1 if value < 0 else 0

    for names in (real, plain):
        names |= {"itertools": itertools, "math": math, "np": np, "sign": sign, "guarded": guarded, "limit": None}
        names |= {"prices": {"a": 1, "b": 2, "cd": 3}, "counter": itertools.count(), "rng": random.Random(1)}
        names |= {"series": pd.Series({"a": 1, "b": 2, "cd": 3}), "array": np.arange(5.0), "once": iter([1, 2])}
        names["is_text"] = lambda value: isinstance(value, str)
        exec("def terms():\n total = 0\n for t in T:\n  total = total + Y[t]\n yield total", names)
    return m, real, plain


RIGHT = [
    "Sum(X[i] for i in I if c[i])",
    "Sum(X[i] for i in I if not c[i])",
    "Sum((c[i] or 9) * X[i] for i in I)",
    "Sum((c[i] and 9) * X[i] for i in I)",
    "Sum(Y[t] for t in T if 1 < t <= 3)",
    "Sum(Y[t] for t in T if t > 1 if t < 4)",
    "Sum(Y[t] for t in T if t in [1, 4])",
    "Sum(Y[t] for t in T if t not in (1, 4))",
    "Sum(Y[t] for t in T if t in range(2, 4))",
    "Sum(Y[t] for t in T if t + 1 in T)",
    "Sum(Y[t] for t in T if (t > 1) & (t < 4))",
    "Sum(Y[t] for t in T if (t == 1 and w[t] > 0) or (t == 3 and w[t] > 0) or t == 4)",
    "Sum((Y[t] if t == 1 else Y[t - 1] if t == 2 else 3 * Y[t - 2]) for t in T)",
    "Sum((t > 2) * Y[t] for t in T)",
    "Sum(((t > 1) + (t > 2)) * Y[t] for t in T)",
    "Sum(sign(w[t]) * Y[t] for t in T)",
    "Sum(max(w[t], 2) * Y[t] for t in T)",
    "Sum(min(w[t], t, 2) * Y[t] for t in T)",
    "Sum(round(w[t]) * Y[t] for t in T)",
    "Sum(math.floor(w[t]) * Y[t] for t in T)",
    "Sum((w[t] % 2 + w[t] // 2) * Y[t] for t in T)",
    "Sum(2**-t * Y[t] for t in T)",
    "Sum(np.float64(2) * np.exp(w[t]) * Y[t] for t in T)",
    "Sum(np.float64(2) * t * np.sqrt(t) * Y[t] for t in T if np.int64(2) <= t)",
    "Sum(Y[t] / w[t] for t in T)",
    "Sum(X[i] / c[i] for i in I if c[i] != 0)",
    "Sum(X[i] for i in I if c[i] != 0 and 1 / c[i] > 0)",
    "Sum(X[i] for i in I if i.startswith('c'))",
    "Sum(X[i] for i in I if i[0] == 'c')",
    "Sum(X[i] for i in I if i + 'd' in I)",
    "Sum(X[i] for i in I if limit is None or c[i] < limit)",
    "Sum((limit is None) * X[i] for i in I)",
    "Sum(F[arc] for arc in ARCS)",
    "Sum(F[arc] * c[arc[0]] for arc in ARCS if arc != ('a', 'b'))",
    "Sum(F[i, j] for i in I for j in I if (i, j) in ARCS)",
    "Sum(F[i, j] for i in I for j in NEXT[i])",
    "Sum(X[i] for i in I if NEXT[i])",
    "Sum(X[NEXT[i].last()] for i in I if NEXT[i])",
    "Sum(X[i] for i in I for j in NEXT[i])",
    "Sum(X[i] for i, *_ in ARCS)",
    "Sum(X[j] for i in I for j in (NEXT[i] if c[i] > 0 else I))",
    "Sum(X[j] for i in I for j in [i, 'a'])",
    "Sum(k * X[i] for i in I for k in range(3))",
    "Sum(k * X[i] for k in range(3) for i in I if c[i] < k)",
    "Sum(k * X[i] for i in I for k in range(3) if c[i] < k)",
    "Sum(X[i] for i in ['a', 'b'] if c[i] > 0)",
    "Sum(k * X[i] for k, i in enumerate(I))",
    "Sum(w[t] * X[i] for i, t in zip(I, T))",
    "Sum(k * X[i] for k, i in enumerate(sorted(I, reverse=True)))",
    "Sum(k * X[i] for k, i in enumerate(reversed(I)))",
    "Sum(c[i] * X[j] for i, j in itertools.combinations(I, 2))",
    "Sum(Y[t] for t in list(T)[1:])",
    "Sum(X[i] / len(I) for i in I)",
    "Sum([c[i] * X[i] for i in I])",
    "sum(c[i] * X[i] for i in I)",
    "Sum(X[i] * sum(w[t] for t in T) for i in I)",
    "Sum(X[i] * sum([w[t] for t in T]) for i in I)",
    "Sum(X[i] * len([t for t in T if t > 2]) for i in I)",
    "Sum(X[i] * len({t for t in T}) for i in I)",
    "Sum(X[i] for i in I if any(c[i] > w[t] for t in T))",
    "Sum(X[i] for i in I if all(c[i] > w[t] - 6 for t in T))",
    "Sum(X[i] for i in (j for j in I if c[j] >= 0))",
    "Sum(Sum(w[t] * X[i] for t in T if w[t] > c[i]) for i in I)",
    "Sum(Sum(X[i] for i in I) for i in I)",
    "Sum(d * d * X[i] for i in I if (d := c[i] + 1) > 0)",
    "Sum(X[i] * Prod(w[t] for t in T if t > c[i]) for i in I)",
    "Sum(X[i] for i in I if Max(w[t] for t in T) > c[i] + 6)",
    "Sum(next(counter) * X[i] for i in I)",
    "Sum(Y[t] for t in T if next(counter) < 3)",
    "Sum(Y[t] for t in T if rng.random() < 0.8)",
    "Sum(terms())",
    "Sum(map(lambda i: c[i] * X[i], I))",
    "Sum(prices[i] * X[i] for i in list(I))",
    "prices[I.last()] * X[I.first()]",
    "Sum(Y[t] for t in T if t > 9)",
    "Sum(prices[i] * X[i] for i in I)",
    "Sum(prices.get(i, 0) * X[i] for i in I)",
    "Sum(series[i] * X[i] for i in I)",
    "Sum(array[t] * Y[t] for t in T)",
    "Sum(guarded(lambda: prices[i]) * X[i] for i in I)",
    "Sum(guarded(lambda: len(i)) * X[i] for i in I)",
    "Sum(np.float64(2) * t * Y[t] for t in T if int(t))",
    "Sum(X[i] for i in I if i in {'a', 'b'})",
    "Sum(Y[s + 1] for t in T for s in range(t))",
    "Sum(math.sqrt(t) * Y[t] for t in T)",
    "Sum(X[i] for i in I if str(i) == 'a')",
    "Sum(X[i] for i in I if f'{i}' == 'a')",
    "Sum(X[i] for i in I if repr(i) == 'a')",
    "Sum(X[i] for i in I for j in I if i is not j)",
    "Sum(X[i] for i in I if isinstance(i, str))",
    "Sum(X[i] for i in I if is_text(i))",
    "Sum(k * X[i] for i in I for k in once)",
    "Sum(k * X[i] for i in I for k, _ in zip(counter, [0]))",
    "Sum(X[i] * sum(c[j] for j in NEXT[i]) for i in I)",
    "Sum(X[i] * len(NEXT[i]) for i in I)",
    "Sum(k * X[i] for i in I for k in range(20) if c[i] < k)",
]

REFUSED = [
    ("Sum(X[i] for i in I if (c[i] > 0) is True)", "== or !="),
    ("Sum(X[i] for i in I if isinstance(c[i], float))", "not at its value"),
    ("Sum(X[i] for i in I if X[i] >= 0)", "only after the solve"),
    ("Sum(X[i] for i, j in I)", "arity=2"),
    ("Sum(F[i, j] for (i, j), t in ARCS * T)", "flat tuples"),
]


@pytest.mark.parametrize("source", RIGHT)
def test_means_what_python_means(worlds, source):
    m, real, plain = worlds
    m.constraint("Row", eval(f"Z + {source} <= 1", real))
    assert rows_of(m.instance()) == [pytest.approx(eval(f"Z + {source} <= 1", plain).numbers)]


@pytest.mark.parametrize(("source", "remedy"), REFUSED)
def test_is_refused_with_its_line_and_a_remedy(worlds, source, remedy):
    with pytest.raises(ml.ModelError, match=remedy) as caught:
        eval(compile("\n\n" + source, "homework.py", "eval"), worlds[1])
    assert caught.value.position[:2] == ("homework.py", 3)


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        ("(X[i] <= k for i in I for k in (5, 6) if c[i] >= 0)", [("a", 5), ("a", 6), ("b", 5), ("b", 6)]),
        ("(X[i] <= k for k in (5, 6) for i in I if c[i] > 0)", [(5, "a"), (6, "a")]),
        ("(X[i] <= 1 if c[i] > 0 else X[i] == 2 for i in I)", [("a",), ("b",), ("cd",)]),
        ("(X[i] <= 1 for i in ['b', 'a'])", [("b",), ("a",)]),
        ("(row for i in I if c[i] > 0 for row in (X[i] <= 1, X[i] >= 0))", [("a", 1), ("a", 2)]),
        ("[X[i] <= 1 for i in I]", [(0,), (1,), (2,)]),
        ("(F[arc] <= 1 for arc in ARCS if arc[0] == 'b')", [("b", "cd")]),
    ],
)
def test_for_clauses_are_the_index_of_a_family(worlds, source, keys):
    m, real, plain = worlds
    m.constraint("Rows", eval(source, real))
    instance = m.instance()
    assert instance.constraints[0].members.keys() == keys
    assert rows_of(instance) == [row.numbers for row in eval(source, plain)]


def test_body_runs_a_few_times_however_large_the_set(monkeypatch):
    m = ml.Model()
    ITEMS = m.set("ITEMS", range(10_000))
    X = m.var("X", ITEMS)
    runs = []
    subscript = type(X).__getitem__
    monkeypatch.setattr(type(X), "__getitem__", lambda self, key: runs.append(key) or subscript(self, key))
    m.constraint("Odd", (X[i] <= i for i in ITEMS if i % 2))
    assert len(runs) == 2
    assert m.instance().row_count == 5000
