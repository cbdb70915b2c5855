/* The 0/1 knapsack by trying both ways for each item. The items are in global arrays. */
#include <stdio.h>
#include <stdlib.h>

#define MOST_ITEMS 256

static int weight[MOST_ITEMS], value[MOST_ITEMS];

static int best(int items, int room) {
    if (items == 0)
        return 0;
    int without = best(items - 1, room);
    if (weight[items - 1] > room)
        return without;
    int with = value[items - 1] + best(items - 1, room - weight[items - 1]);
    return with > without ? with : without;
}

int main(int argc, char **argv) {
    int items = argc > 1 ? atoi(argv[1]) : 30, total = 0;
    if (items < 0 || items > MOST_ITEMS)
        return 2;
    unsigned seed = 1;
    for (int item = 0; item < items; item++) {
        seed = seed * 1103515245 + 12345;
        total += weight[item] = 1 + (seed >> 16) % 100;
        value[item] = 1 + (seed >> 8) % 500;
    }
    printf("%d\n", best(items, total / 2));
    return 0;
}
