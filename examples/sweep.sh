#!/bin/sh
# 24 small trainings, four at a time. Those that are unlikely to win are stopped:
#
#     stopwatch-tui run --log runs/ --prune -- examples/sweep.sh
for hidden in 8 16 4 12; do
    for lr in 0.0003 0.003 0.00003 0.001 0.01 0.0001; do
        echo --lr $lr --hidden $hidden
    done
done | xargs -P 4 -L 1 python3 "$(dirname "$0")/train.py" --epochs 30
