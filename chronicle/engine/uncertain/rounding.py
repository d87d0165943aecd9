"""Probabilities as results show them."""


def shown(probability: float, threshold: float) -> float | None:
    """A probability without the noise of floating point, or None if it is hidden."""
    rounded = float(f"{probability:.12g}")
    return rounded if rounded >= threshold and rounded > 0 else None
