from cil_bench.plugin import Model


class FigureToReproduce(Model):
    """A published figure, as it applies to one method in one setting."""

    method: str
    metric: str
    value: float
    tolerance: float
    source: str
    note: str = ""
    departure: str = ""
    """How the run differs from the protocol that the figure is for. If it does, there is no verdict."""
