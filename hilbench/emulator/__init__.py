"""An SoC behind the same nodes as a real one: drivers, governors, power and heat."""
