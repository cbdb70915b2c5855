/* A histogram and a generator in a struct: a Galton board, with xoshiro256**. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define ROWS 200

typedef struct {
    uint64_t s[4];
} Rng;

static long bins[ROWS + 1];

static uint64_t rotl(uint64_t x, int k)
{
    return x << k | x >> (64 - k);
}

static uint64_t next(Rng *r)
{
    uint64_t *s = r->s, result = rotl(s[1] * 5, 7) * 9, t = s[1] << 17;
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= t;
    s[3] = rotl(s[3], 45);
    return result;
}

static double uniform(Rng *r)
{
    return (next(r) >> 11) * 0x1.0p-53;
}

int main(int argc, char **argv)
{
    long balls = argc > 1 ? atol(argv[1]) : 30000000;
    Rng rng = {{0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 12345}};
    for (long b = 0; b < balls; b++) {
        int position = 0;
        for (int row = 0; row < ROWS; row++)
            position += uniform(&rng) < 0.48;
        bins[position]++;
    }
    for (int i = 0; i <= ROWS; i++)
        if (bins[i])
            printf("%3d %ld\n", i, bins[i]);
    return 0;
}
