/* Independent iterations: looks for odd numbers that pass Fermat's test to five bases but are composite. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static const uint32_t BASES[] = {2, 3, 5, 7, 11};

static uint32_t power_mod(uint32_t base, uint32_t exponent, uint32_t modulus) {
    uint64_t result = 1, square = base;
    while (exponent) {
        if (exponent & 1)
            result = result * square % modulus;
        square = square * square % modulus;
        exponent >>= 1;
    }
    return (uint32_t)result;
}

static bool passes_fermat(uint32_t n) {
    for (size_t i = 0; i < sizeof BASES / sizeof BASES[0]; ++i)
        if (power_mod(BASES[i], n - 1, n) != 1)
            return false;
    return true;
}

/* Modulo a prime, 1 has no square roots but 1 and -1. */
static bool has_strange_root(uint32_t n) {
    uint32_t root = power_mod(2, (n - 1) / 2, n);
    return root != 1 && root != n - 1;
}

int main(int argc, char *argv[]) {
    uint32_t last = 36000000;
    if (argc > 1)
        last = (uint32_t)strtoul(argv[1], NULL, 10);
    uint32_t n = 13;
    while (n <= last) {
        if (passes_fermat(n) && has_strange_root(n))
            printf("%u is an impostor\n", n);
        n += 2;
    }
    puts("done");
    return EXIT_SUCCESS;
}
