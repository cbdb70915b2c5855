/* The ways to pay an amount in coins. gcc -O2 makes loops of it that run for long without any call. */
#include <stdio.h>
#include <stdlib.h>

long ways(const int *coins, int kinds, int amount) {
    if (amount == 0)
        return 1;
    if (amount < 0 || kinds <= 0)
        return 0;
    return ways(coins, kinds - 1, amount) + ways(coins, kinds, amount - coins[kinds - 1]);
}

int main(int argc, char **argv) {
    int coins[] = {1, 2, 5, 10, 20, 50, 100, 200};
    int twenties = argc > 1 ? abs(atoi(argv[1])) : 35;
    printf("%ld\n", ways(coins, 8, 20 * twenties));
    return 0;
}
