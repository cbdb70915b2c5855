/* A generator in a global, and scratch memory: shared birthdays, with PCG32. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct {
    uint64_t state, inc;
} pcg = {0x853c49e6748fea9bULL, 0xda3e39cb94b95bdbULL};

uint32_t pcg32(void)
{
    uint64_t old = pcg.state;
    pcg.state = old * 6364136223846793005ULL + pcg.inc;
    uint32_t x = ((old >> 18) ^ old) >> 27, rot = old >> 59;
    return (x >> rot) | (x << (-rot & 31));
}

int most_shared(int people)
{
    int days[365], most = 0;
    memset(days, 0, sizeof days);
    for (int i = 0; i < people; i++)
        days[pcg32() % 365]++;
    for (int d = 0; d < 365; d++)
        if (days[d] > most)
            most = days[d];
    return most;
}

int main(int argc, char **argv)
{
    int trials = argc > 1 ? atoi(argv[1]) : 3000000;
    for (int people = 20; people <= 120; people += 20) {
        int two = 0, three = 0;
        for (int t = 0; t < trials; t++) {
            int most = most_shared(people);
            if (most >= 2)
                two++;
            if (most >= 3)
                three++;
        }
        printf("%3d people: %.5f %.5f\n", people, (double)two / trials, (double)three / trials);
    }
    return 0;
}
