/* Counts the partitions of a number. The same arguments recur at many depths of the stack. */
#include <stdio.h>
#include <stdlib.h>

static unsigned long partitions(int number, int largest) {
    if (number == 0)
        return 1;
    if (number < 0 || largest == 0)
        return 0;
    return partitions(number - largest, largest) + partitions(number, largest - 1);
}

int main(int argc, char **argv) {
    int number = argc > 1 ? atoi(argv[1]) : 85;
    printf("%lu\n", partitions(number, number));
    return 0;
}
