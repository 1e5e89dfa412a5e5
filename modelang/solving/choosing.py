"""Which solver gets an instance, and in what form."""

from __future__ import annotations

from dataclasses import dataclass

from modelang.algebra.errors import SolverError
from modelang.calculus.features import features
from modelang.calculus.normal_form import normalized
from modelang.calculus.operations import NONSMOOTH, term_name
from modelang.calculus.polarity import Polarity
from modelang.compiler.instance import Instance
from modelang.rewrites import linearization
from modelang.rewrites.kinks import needs_choice
from modelang.rewrites.linearization import GENERAL, GLOBAL
from modelang.rewrites.order import Form
from modelang.solvers import registry
from modelang.solvers.contract import Solver
from modelang.solving.settings import Settings


@dataclass(frozen=True)
class Choice:
    """An installed solver, with the instance rewritten to its capabilities."""

    solver: Solver
    form: Form
    advice: str = ""
    """What to install, if a solver that is absent would suit the problem better."""
    problem_class: str = ""
    """The problem's class, where `form` keeps terms for a specialist that would otherwise have been made linear."""


def choose(instance: Instance, settings: Settings) -> Choice:
    """The solver that was named, or else the default; or an error that says why there is none."""
    if settings.solver:
        solver = registry.require(registry.find(settings.solver, settings.via))
        form = Form(instance).fitted_to(solver.capabilities)
        _refuse_unfit(solver, form.instance)
        return Choice(solver, form)
    # The class of a problem is what is left once all that can be made linear has been.
    lifted = Form(instance)
    if instance.tape:
        linear, undo = linearization.apply(instance, GENERAL)
        lifted = Form(linear, (undo,))
    advice = ""
    # Options that come with no solver's name are those of the general one.
    for solver in () if settings.options or settings.via else registry.SPECIALISTS:
        if solver.suits(instance, lifted.instance):
            if (absence := solver.absence()) is None:
                kind = features(lifted.instance).problem_class
                return Choice(solver, _fitted(solver, instance, lifted), problem_class=kind)
            advice = absence
    solver = registry.default_for(features(lifted.instance), settings.via)
    if solver.absence() and features(lifted.instance).has_integers and not features(instance).has_integers:
        # Only kinks called for the absent solver, and a local one can be left with those.
        solver = registry.find(registry.LOCAL.name, settings.via)
        lifted = Form(instance)
    need = f"This model has integer variables and nonlinear terms, which needs {solver.title}. "
    registry.require(solver, need * solver.capabilities.is_global)
    return Choice(solver, _fitted(solver, instance, lifted), advice)


def _fitted(solver: Solver, written: Instance, lifted: Form) -> Form:
    """From the lifted form, unless that has made rows of constraints which the solver takes as they are."""
    is_native = solver.capabilities.constraints & features(written).operations
    return (Form(written) if is_native else lifted).fitted_to(solver.capabilities)


def _refuse_unfit(solver: Solver, instance: Instance) -> None:
    capabilities = solver.capabilities
    if instance.integer.any() and not capabilities.integers:
        raise SolverError(
            f"{solver.title} cannot keep variables whole, and this model needs integer or binary ones. "
            "Leave solver= out, or pass relax=True to let them be fractional."
        )
    for step in instance.tape:
        if step.operation not in capabilities.operations | capabilities.constraints:
            lack = "cannot take every term" if capabilities.operations else "takes only linear models"
            raise SolverError(
                f"{solver.title} {lack}, and this one has {term_name(step)}. "
                "Leave solver= out, and the model goes to a solver that fits it.",
                None if step.owner is None else step.owner.position,
            )


def problem_class(instance: Instance) -> str:
    """LP, MILP, QP, NLP or MINLP, once all that can be made linear has been."""
    written = features(instance)
    if instance.tape and written.operations <= NONSMOOTH:
        # A tall sum of absolute values is classified without writing out its rows.
        polarity = Polarity(instance)
        if not any(needs_choice(polarity, step).any() for step in instance.tape):
            return "MILP" if written.has_integers else "LP"
    is_free = not instance.integer.any() and (instance.lower < instance.upper).all()
    if is_free and written.operations == {"square"}:
        # No square of free continuous variables can be made linear.
        return written.problem_class
    return features(linearization.linearized(normalized(instance), GLOBAL)).problem_class
