#!/bin/sh
# The arithmetic of tools/bench/libc/table.awk, on runs whose answers are known.
set -eu

tr , '\t' <<'END' | awk -f "$EBB_SRC/tools/bench/libc/table.awk" >table
slow,ours,900,1
slow,stock,5,2
slow,ours,10,1
slow,stock,5,2
slow,ours,9,1
slow,stock,5,2
brief,ours,1,0
brief,stock,8,3
END
diff - table <<'END'
| ebbmalloc / stock | Milliseconds | Peak RSS, MiB |
|---|---|---|
| slow | **10.0 / 5.0** | 1.00 / 2.00 |
| brief | 1.0 / 8.0 |  |
| Geometric mean of the ratios | 0.50 | 0.50 |
END
