"""However a model was edited and solved before, it equals one that is built afresh, and has SciPy's optimum."""

import copy
import pickle
import random
from dataclasses import dataclass, field

import numpy as np
import pytest
import scipy.optimize
from pytest import approx

import modelang as ml
from modelang import Sum
from modelang.rewrites.linearization import linearized

ITEMS = "abcdef"
SINGLES = ["u", "v", "w"]
FILED_ROWS = {f"Row{k}": (1 + k % 3, 1 + k % 2, 20 + k) for k in range(10)}
"""Enough rows to be compiled as one batch: the factors of u and v, and the limit."""


@dataclass
class Recipe:
    """All that defines the model of the moment. An element is a name and a key, which is None if it has no index."""

    data: dict = field(
        default_factory=lambda: {
            "ITEMS": ["a", "b", "c"],
            "budget": 60,
            **{name: dict.fromkeys(ITEMS, 3) for name in ("price", "weight", "need", "most")},
        }
    )
    additions: list = field(default_factory=list)
    """The later declarations: a function that makes one, and its arguments."""
    bounds: dict = field(default_factory=dict)
    fixed: dict = field(default_factory=dict)
    dropped: set = field(default_factory=set)

    def build(self, file=None):
        m = ml.load(file) if file else singles()
        items, budget = m.set("ITEMS", self.data["ITEMS"]), m.param("budget", value=self.data["budget"])
        price, weight, need, most = (
            m.param(name, items, value={i: self.data[name][i] for i in self.data["ITEMS"]})
            for name in ("price", "weight", "need", "most")
        )
        X = m.var("X", items, lb=0, ub=lambda i: 10 + most[i])
        m.constraint("Need", (X[i] + m["w"] >= need[i] for i in items))
        m.constraint("Budget", Sum(weight[i] * X[i] for i in items) + m["u"] <= budget)
        m.maximize("Worth", Sum(price[i] * X[i] for i in items) + m["v"] + budget)
        for declare, *arguments in self.additions:
            declare(m, *arguments)
        present = [None, *self.data["ITEMS"]]
        for (element, side), bound in self.bounds.items():
            if element[1] in present:
                setattr(find(m, element), side, bound)
        for element, value in self.fixed.items():
            if element[1] in present:
                find(m, element).fix(value)
        for element in self.dropped:
            if element[1] in present:
                find(m, element).drop()
        return m


def singles():
    m = ml.Model()
    u, v, w = (m.var(name, lb=0, ub=12) for name in SINGLES)
    m.minimize("Filed", w - 2 * u - v)
    for name, (first, second, limit) in FILED_ROWS.items():
        m.constraint(name, first * u + second * v <= limit)
    return m


def find(m, element):
    name, key = element
    return m[name] if key is None else m[name][key]


def total(m, terms):
    """A name with an index stands for the weighted sum of its elements."""
    return sum(
        factor * (Sum(m["weight"][i] * m[name][i] for i in m["ITEMS"]) if name[0] == "X" else m[name])
        for name, factor in terms
    )


def add_variable(m, name, is_integer):
    m.var(name, *[m["ITEMS"]] * (name[0] == "X"), lb=0, ub=12, integer=is_integer)


def add_cut(m, name, terms, limit):
    m.constraint(name, total(m, terms) <= limit + m["budget"])


def add_kink(m, name, terms, limit):
    m.constraint(name, abs(total(m, terms) - 5) <= limit)


def add_family(m, name, terms, limit):
    m.constraint(name, (m["X"][i] + total(m, terms) <= limit + m["most"][i] for i in m["ITEMS"]))


def add_objective(m, name, terms, kind):
    if kind == "kinked":
        m.minimize(name, abs(total(m, terms) - m["budget"]) + m["u"])
    else:
        getattr(m, kind)(name, total(m, terms) + m["budget"])


def contents(instance):
    """Every name and number that a solver gets."""
    names = [instance.variable_label(column) for column in range(instance.variable_count)]
    names += [instance.row_label(row) for row in range(instance.row_count)]
    problem = linearized(instance)
    arrays = problem.lower, problem.upper, problem.integer, problem.cost, problem.row_lower, problem.row_upper
    matrices = instance.matrix.csc.toarray(), problem.matrix.csr.toarray()
    return names, problem.maximize, problem.offset, [array.tolist() for array in (*arrays, *matrices)]


def optimum(instance):
    """None if it is infeasible. Every variable has bounds."""
    problem = linearized(instance)
    rows = problem.matrix.csr.toarray(), problem.row_lower, problem.row_upper
    bounds = problem.lower, problem.upper
    found = scipy.optimize.milp(
        problem.sign * problem.cost,
        constraints=scipy.optimize.LinearConstraint(*rows),
        integrality=problem.integer,
        bounds=bounds,
        options={"mip_rel_gap": 0},
    )
    return problem.sign * found.fun + problem.offset if found.success else None


def check(solution, fresh):
    assert contents(solution.instance) == contents(fresh)
    if (expected := optimum(fresh)) is None:
        assert solution.status == "infeasible"
        return
    assert (solution.status, solution.objective) == ("optimal", approx(expected, abs=1e-5))
    assert solution[fresh.goal.name] == approx(expected, abs=1e-5)
    read = np.hstack([solution[family.declaration.name] for family in fresh.variables])
    assert read.tolist() == solution.result.values.tolist()


class History:
    """A model that lives through every edit, and its recipe."""

    def __init__(self, seed, file):
        self.rng, self.recipe = random.Random(seed), Recipe()
        self.m = self.recipe.build(file)
        self.variables, self.objectives = [*SINGLES, "X"], ["Filed", "Worth"]
        self.single_rows, self.families = [*FILED_ROWS, "Budget"], ["Need"]
        self.has_integers = seed % 4 == 3
        self.values = {}
        """What the last solve found, for the elements that were not fixed since."""
        self.solved = []

    def element(self, singles, families):
        elements = [(name, None) for name in singles]
        return self.rng.choice(elements + [(name, i) for name in families for i in self.recipe.data["ITEMS"]])

    def variable(self):
        families = [name for name in self.variables if name[0] == "X"]
        return self.element([name for name in self.variables if name not in families], families)

    def terms(self):
        return [(name, self.rng.choice([-1, 1, 1, 2])) for name in self.rng.choices(self.variables, k=3)]

    def add(self, declare, stem, *arguments):
        name = f"{stem}{len(self.recipe.additions)}"
        self.recipe.additions.append((declare, name, *arguments))
        declare(self.m, name, *arguments)
        return name

    def edit_one_number(self):
        name, item = self.rng.choice(["price", "weight", "need", "most"]), self.rng.choice(self.recipe.data["ITEMS"])
        self.recipe.data[name][item] = self.m[name][item] = self.rng.randint(0, 6)

    def edit_budget(self):
        self.recipe.data["budget"] = self.rng.randint(20, 90)
        self.m.assign(budget=self.recipe.data["budget"])

    def scenario(self):
        items = self.rng.sample(ITEMS, self.rng.randint(1, 5))
        numbers = {name: {i: self.rng.randint(1, 6) for i in items} for name in ("price", "weight", "need", "most")}
        return {"ITEMS": items, **numbers}

    def edit_items(self):
        self.m.assign(**(data := self.scenario()))
        self.recipe.data |= data

    def edit_that_fails(self):
        with pytest.raises(ml.ModelangError):
            self.m.assign(ITEMS=["z"], budget=1, price={"y": 1})

    def edit_bound(self):
        element, side = self.variable(), self.rng.choice(["lb", "ub"])
        bound = self.rng.randint(-2, 0) if side == "lb" else self.rng.randint(4, 15)
        self.release(element)
        setattr(find(self.m, element), side, bound)
        self.recipe.bounds[element, side] = bound

    def release(self, element):
        if self.recipe.fixed.pop(element, None) is not None:
            find(self.m, element).unfix()

    def edit_fix(self):
        element = self.variable()
        if element in self.recipe.fixed:
            self.release(element)
        elif 0 <= self.values.get(element, -1) <= 4:
            find(self.m, element).fix()
            self.recipe.fixed[element] = self.values[element]
        else:
            self.recipe.fixed[element] = self.rng.randint(0, 3)
            find(self.m, element).fix(self.recipe.fixed[element])
            self.values.pop(element, None)

    def edit_drops(self):
        for _ in range(self.rng.choice([1, 4])):
            row = self.element(self.single_rows, self.families)
            find(self.m, row).restore() if row in self.recipe.dropped else find(self.m, row).drop()
            self.recipe.dropped ^= {row}

    def edit_cuts(self):
        for _ in range(self.rng.choice([1, 1, 1, 9])):
            self.single_rows.append(self.add(add_cut, "Cut", self.terms(), self.rng.randint(0, 40)))

    def edit_other_rows(self):
        if self.rng.random() < 0.8:
            self.families.append(self.add(add_family, "Family", self.terms(), self.rng.randint(30, 90)))
            return
        # A model with a tape keeps less, so this one does not stay for long.
        self.try_out(self.add(add_kink, "Kink", self.terms(), self.rng.randint(20, 90)))

    def edit_into_a_conflict(self):
        name = self.add(add_cut, "Conflict", [("u", -1), ("w", -1)], -200)
        if self.rng.random() < 0.5:
            self.edit_cuts()
        self.try_out(name)

    def try_out(self, row):
        self.solve()
        self.m[row].drop()
        self.recipe.dropped.add((row, None))

    def edit_variables(self):
        self.variables.append(self.add(add_variable, self.rng.choice("XY"), self.has_integers))

    def edit_objective(self):
        kind = self.rng.choice(["minimize", "maximize", "maximize", "kinked"])
        self.objectives.append(self.add(add_objective, "Goal", self.terms(), kind))

    def edit_a_copy(self):
        duplicate = self.rng.choice([copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
        twin = duplicate(self.m)
        if self.rng.random() < 0.5:
            self.m, twin = twin, self.m
        twin.assign(budget=1000)
        twin["Row0"].drop()
        twin.constraint("Elsewhere", twin["v"] + twin.var("Stranger", lb=0, ub=1) <= 30)
        twin.solve()

    def edit_nothing_by_a_sweep(self):
        scenarios = [{"budget": self.rng.randint(20, 90)}, self.scenario(), {}]
        for scenario, solution in zip(scenarios, self.m.sweep(scenarios), strict=True):
            if "ITEMS" not in scenario or not any(key for _, key in self.recipe.fixed):
                recipe = copy.copy(self.recipe)
                recipe.data = self.recipe.data | scenario
                self.solved.append((solution, recipe.build().instance()))

    def solve(self):
        settings = {"objective": self.rng.choice([None, None, None, *self.objectives[:2]])}
        settings["relax"] = self.has_integers and self.rng.random() < 0.5
        solution, fresh = self.m.solve(**settings), self.recipe.build().instance(**settings)
        self.solved.append((solution, fresh))
        if solution.has_values:
            keys = [(one.declaration.name, key) for one in fresh.variables for key in one.members.keys()]  # noqa: SIM118
            elements = [(name, key[0] if key else None) for name, key in keys]
            self.values = dict(zip(elements, solution.result.values.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(8))
def test_a_model_with_a_history_equals_a_fresh_one(seed, tmp_path):
    singles().write(tmp_path / "singles.mps")
    history = History(seed, tmp_path / "singles.mps" if seed % 2 else None)
    edits = [name for name in dir(History) if name.startswith("edit_")]
    for _ in range(25):
        for edit in history.rng.choices(edits, k=history.rng.choice([1, 1, 3])):
            print(edit)
            getattr(history, edit)()
        history.solve()

    # Solutions are first read only now, since reading one could hide what it shares with the model.
    for solution, fresh in history.solved:
        check(solution if history.rng.random() < 0.8 else pickle.loads(pickle.dumps(solution)), fresh)
    assert sum(solution.has_values for solution, _ in history.solved) > 5
