from support.findings import package  # noqa: F401
from support.roots import cohort  # noqa: F401
