/* Counts the permutations that move every item. What has been chosen so far is in a global array. */
#include <stdio.h>
#include <stdlib.h>

#define MOST_ITEMS 20

int items, taken[MOST_ITEMS];

long arrange(int place) {
    if (place == items)
        return 1;
    long count = 0;
    for (int item = 0; item < items; item++)
        if (!taken[item] && item != place) {
            taken[item] = 1;
            count += arrange(place + 1);
            taken[item] = 0;
        }
    return count;
}

int main(int argc, char **argv) {
    items = argc > 1 ? atoi(argv[1]) : 11;
    if (items < 0 || items > MOST_ITEMS) {
        fprintf(stderr, "the number of items must be from 0 to %d\n", MOST_ITEMS);
        return 2;
    }
    printf("%ld\n", arrange(0));
    return 0;
}
