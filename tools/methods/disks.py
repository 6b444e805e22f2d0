"""Computes sums, maxima and majorities over disks, at a cost that grows linearly with the radius.

`reach` has the shape (row, row offset). It says how many cells to each side a disk covers, or is -1 for none.
The values have a margin of the largest offset above and below, and of `margin` cells to each side.
"""

import numpy as np

from toolbox.array_types import Floats, Ints
from toolbox.tools.methods.kernels.lanes import compile_kernel


@compile_kernel
def sum_disks(values: Floats, reach: Ints, margin: int) -> Floats:
    running = np.zeros((len(values), values.shape[1] + 1))
    for row in range(len(values)):
        for column in range(values.shape[1]):
            running[row, column + 1] = running[row, column] + values[row, column]
    sums = np.zeros((len(reach), values.shape[1] - 2 * margin))
    for row in range(len(reach)):
        for offset, side in enumerate(reach[row]):
            if side >= 0:
                total, after, before = (
                    sums[row],
                    running[row + offset, margin + side + 1 :],
                    running[row + offset, margin - side :],
                )
                for column in range(len(total)):
                    total[column] += after[column] - before[column]
    return sums


@compile_kernel
def find_disk_maxima(values: Floats, reach: Ints, margin: int) -> Floats:
    """Find the maximum in each disk.

    Any stretch of a row is covered by two overlapping runs whose length is a power of two, so only the maxima
    of such runs are needed.
    """
    maxima = np.full((len(reach), values.shape[1] - 2 * margin), -np.inf)
    runs, length = values.copy(), 1
    while length <= 2 * margin + 1:
        for row in range(len(reach)):
            for offset, side in enumerate(reach[row]):
                if length <= 2 * side + 1 < 2 * length:
                    most, first, last = (
                        maxima[row],
                        runs[row + offset, margin - side :],
                        runs[row + offset, margin + side + 1 - length :],
                    )
                    for column in range(len(most)):
                        most[column] = max(most[column], first[column], last[column])
        for row in range(len(runs)):
            own, next_run = runs[row], runs[row, length:]
            for column in range(len(next_run)):
                own[column] = max(own[column], next_run[column])
        length *= 2
    return maxima


@compile_kernel
def find_disk_majorities(classes: Ints, count: int, reach: Ints, margin: int) -> Ints:
    """Find the commonest class in each disk. A tie goes to the cell's own class, or else to the lowest.

    Classes are numbered from 0, with -1 for no class. The disk slides along each row. The classes that it
    holds are kept in a list, so other classes cost nothing.
    """
    winners = np.zeros((len(reach), classes.shape[1] - 2 * margin), np.int64)
    tally = np.zeros(count + 1, np.int64)  # The last entry counts the cells without a class.
    held, is_held = np.zeros(count + 1, np.int64), np.zeros(count, np.bool_)
    for row in range(len(reach)):
        size = 0
        for column in range(winners.shape[1]):
            for offset, side in enumerate(reach[row]):
                if side < 0:
                    continue
                y, last = row + offset, margin + column + side
                for x in range(last if column else last - 2 * side, last + 1):
                    entering = classes[y, x]
                    tally[entering] += 1
                    if entering >= 0 and not is_held[entering]:
                        is_held[entering], held[size] = True, entering
                        size += 1
                if column:
                    tally[classes[y, last - 2 * side - 1]] -= 1
            own = classes[row + reach.shape[1] // 2, margin + column]
            best, kept = own, 0
            for i in range(size):
                each = held[i]
                is_held[each], held[kept] = tally[each] > 0, each
                kept += is_held[each]
                if tally[each] > tally[best] or (tally[each] == tally[best] and best != own and each < best):
                    best = each
            winners[row, column], size = max(best, 0), kept
        tally[held[:size]], is_held[held[:size]] = 0, False
    return winners
