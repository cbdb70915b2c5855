/* Takeuchi's function, whose results are arguments, with a global count of its calls. */
#include <stdio.h>
#include <stdlib.h>

static unsigned long calls;

static int tak(int x, int y, int z) {
    calls++;
    return y < x ? tak(tak(x - 1, y, z), tak(y - 1, z, x), tak(z - 1, x, y)) : z;
}

int main(int argc, char **argv) {
    int size = argc > 1 ? atoi(argv[1]) : 13;
    int result = tak(3 * size, 2 * size, size);
    printf("%d after %lu calls\n", result, calls);
    return 0;
}
