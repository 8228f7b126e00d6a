"""`make bench`: time cdmirt beside its peers, then on other shapes. See docs/performance.md.

Give part names (waits, peers, features, shapes, scale, kernels) to run only those, on an idle
machine.
"""

import sys

import against_peers
import features
import kernels
import shapes
import waits

PARTS = {
    "waits": waits.table,
    "peers": against_peers.table,
    "features": features.table,
    "shapes": shapes.table,
    "scale": shapes.scale,
    "kernels": kernels.table,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"\n{part}\n\n{PARTS[part]().to_string(index=False, na_rep='')}", flush=True)
