/* A random generator, a PCG in a struct: how often a day's queue at one counter grows too long. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct rng {
    uint64_t state;
    uint64_t increment;
};

static uint32_t rng_next(struct rng *rng) {
    uint64_t old = rng->state;
    rng->state = old * UINT64_C(6364136223846793005) + rng->increment;
    uint32_t folded = (uint32_t)((old ^ old >> 18) >> 27);
    unsigned turn = old >> 59;
    return folded >> turn | folded << (-turn & 31);
}

static double rng_uniform(struct rng *rng) { return rng_next(rng) / 4294967296.0; }

static double longest_wait(struct rng *rng, int customers) {
    double wait = 0, longest = 0;
    while (customers--) {
        double service = 1.8 * rng_uniform(rng);
        double gap = 2.0 * rng_uniform(rng);
        wait += service - gap;
        if (wait < 0)
            wait = 0;
        if (wait > longest)
            longest = wait;
    }
    return longest;
}

int main(int argc, char **argv) {
    const int days = argc > 1 ? atoi(argv[1]) : 1500000;
    struct rng rng = {.state = 2024, .increment = 109};
    int bad_days = 0;
    for (int day = 0; day < days; day++) {
        if (longest_wait(&rng, 500) > 15.0)
            bad_days++;
    }
    printf("somebody waits over 15 minutes on %d of %d days\n", bad_days, days);
    return 0;
}
