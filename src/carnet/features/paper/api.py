"""`carnet.paper`: named values, and the manuscripts that print them."""

from carnet.features.paper.check import check_manuscript as check
from carnet.features.paper.check import dismiss_problems as dismiss
from carnet.features.paper.check import forget_manuscript as forget
from carnet.features.paper.proposals import propose_ties as proposals
from carnet.features.paper.sync import sync
from carnet.features.paper.tying import tie_numbers as tie
from carnet.features.paper.values import list_values as values
from carnet.features.paper.values import name_value as value
from carnet.features.paper.values import rename_value as rename
from carnet.features.paper.values import retire_value as retire
from carnet.features.paper.values import value_history as history

__all__ = ["check", "dismiss", "forget", "history", "proposals", "rename", "retire", "sync", "tie", "value", "values"]
