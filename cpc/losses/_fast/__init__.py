"""The linear-time engine. Chapter 5 of the book derives it, and `row_terms` is its only door."""

from cpc.losses._fast._autograd import row_terms
from cpc.losses._fast._series import ABSENT

__all__ = ["ABSENT", "row_terms"]
