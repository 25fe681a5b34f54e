"""`make bench`: every figure beside its target. `make bench ONLY=serving` runs one part."""

import subprocess
import sys
from importlib import import_module

PARTS = ("serving", "in_process", "fuzzing", "loading", "replaying", "recording", "growth")

chosen = sys.argv[1:] or PARTS
if unknown := set(chosen) - set(PARTS):
    sys.exit(f"there is no benchmark {unknown.pop()!r}; choose from {', '.join(PARTS)}")
if len(chosen) > 1:
    # A process each, so that one part's heap does not slow the next.
    sys.exit(max(subprocess.run([sys.executable, "-m", "benchmarks", part], check=False).returncode for part in chosen))
print(f"\n{chosen[0]}")
for row, figure, target in import_module(f"benchmarks.{chosen[0]}").measure():
    print(f"  {row:<76}{figure:>10.3g}  {target}", flush=True)
