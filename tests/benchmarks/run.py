"""`make bench`: time cdmirt beside its peers, then on other shapes. See docs/performance.md.

Give part names (peers, shapes, scale, kernels) to run only those. Run it on an idle machine.
"""

import sys

import against_peers
import kernels
import shapes

PARTS = {
    "peers": against_peers.table,
    "shapes": shapes.table,
    "scale": shapes.scale,
    "kernels": kernels.table,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"\n{part}\n\n{PARTS[part]().to_string(index=False, na_rep='')}", flush=True)
