"""The table of the races in build/bench.json, beside their goals."""

import json

from benchmarks.peers import RECORD

GOALS = {
    "imm_call": 100,
    "imm_batch": 2,
    "forward_backward": 2,
    "em_unguarded": 2,
    "em_guarded": 1,
    "changepoint": 4,
    "particles": 3,
    "fusion": 50,
    "bag_read": 2,
}

if __name__ == "__main__":
    print(f"{'race':18}{'peer ÷ ours':>12}{'goal':>6}")
    for name, ratio in json.loads(RECORD.read_text()).items():
        print(f"{name:18}{ratio:12.2f}{GOALS[name]:6}" + "  missed" * (ratio < GOALS[name]))
