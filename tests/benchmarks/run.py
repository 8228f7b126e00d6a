"""`make bench`: time cdmirt beside its peers, then on other shapes. See docs/performance.md.

Give the names of some `PARTS` to run only those, on an idle machine.
"""

import sys

import against_peers
import features
import kernels
import scale
import shapes
import waits

PARTS = {
    "waits": waits.table,
    "reports": waits.large_reports,
    "peers": against_peers.table,
    "features": features.table,
    "shapes": shapes.table,
    "scale": scale.table,
    "start": scale.start_up,
    "kernels": kernels.table,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"\n{part}\n\n{PARTS[part]().to_string(index=False, na_rep='')}", flush=True)
