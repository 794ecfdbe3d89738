"""Reads amounts from a list that Python made. It needs the wheel installed, and no network."""

from decimal import Decimal
from pathlib import Path

import counterfoil

quotes = [{"supplier": "north", "quote": "1.299,00 €"}, {"supplier": "west", "quote": "ask us"}]
run = counterfoil.run(
    Path(__file__).with_name("amounts.toml"), items=quotes, vars={"ceiling": 2000}
)

for item in run.results():
    if item.status == counterfoil.Status.VERIFIED:
        print(item.key, Decimal(item.output["amount"]))
    else:
        print(item.key, "needs a person:", item.detail)
print(f"{run.report.items.verified} of {run.report.items.total} verified")
