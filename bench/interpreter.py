"""Runs the code that the harness sends, and answers with its median time. It needs only the standard library."""

import json
import sys
import time
from statistics import median

answers, sys.stdout = sys.stdout, sys.stderr
names: dict[str, object] = {}
for line in sys.stdin:
    source, repeat, cpu = json.loads(line)
    clock = time.process_time if cpu else time.perf_counter
    code, times = compile(source, "<bench>", "exec"), []
    for _ in range(repeat):
        began = clock()
        exec(code, names)
        times.append(clock() - began)
    print(median(times) * 1000, file=answers, flush=True)
