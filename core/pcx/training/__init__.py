"""Training, and the pieces from which a study builds trainings of its own."""

from pcx.training.loop import Objective
from pcx.training.plan import Plan, make_plan
from pcx.training.resume import exclusively
from pcx.training.trainer import finish, fit

__all__ = ["Objective", "Plan", "exclusively", "finish", "fit", "make_plan"]
