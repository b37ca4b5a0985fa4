"""A fitted curve with additive random effects. Given its mean, it answers as a linear mixed model does."""

from longmix.arrays import Floats
from longmix.curves.curve import Curve
from longmix.design.record import Design
from longmix.linear.state import LinearState


class CurveState(LinearState):
    kind: str = "curve"

    def mean(self, design: Design) -> tuple[Floats, Floats]:
        return Curve.of(self.encoding).typical(design, self.coefficients.estimate)
