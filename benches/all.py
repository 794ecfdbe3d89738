"""Runs counterfoil beside each of its peers. The flags are passed to each benchmark."""

import subprocess
import sys

from harness import BENCHES

for name in ["steps", "prices", "commands", "browser"]:
    print(f"\n{name}", flush=True)
    subprocess.run([sys.executable, BENCHES / f"{name}.py", *sys.argv[1:]], check=True)
