/* The middle of a row of Pascal's triangle. gcc -O2 leaves one call, inside nine nested loops. */
#include <stdio.h>
#include <stdlib.h>

unsigned long choose(int n, int k) {
    return k == 0 || k == n ? 1 : choose(n - 1, k - 1) + choose(n - 1, k);
}

int main(int argc, char **argv) {
    int n = argc > 1 ? abs(atoi(argv[1])) : 32;
    printf("%lu\n", choose(n, n / 2));
    return 0;
}
