"""Figures, as sentences give them."""


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.01 or share > 0.99 else f"{share:.0%}"
