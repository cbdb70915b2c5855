/* The chance of winning a race to a score, by mutual recursion in floating point. */
#include <stdio.h>
#include <stdlib.h>

static double receiving(int mine, int theirs);

__attribute__((noinline)) static double serving(int mine, int theirs) {
    if (mine == 0 || theirs == 0)
        return mine == 0;
    return 0.6 * serving(mine - 1, theirs) + 0.4 * receiving(mine, theirs - 1);
}

__attribute__((noinline)) static double receiving(int mine, int theirs) {
    if (mine == 0 || theirs == 0)
        return mine == 0;
    return 0.45 * serving(mine - 1, theirs) + 0.55 * receiving(mine, theirs - 1);
}

int main(int argc, char **argv) {
    int score = argc > 1 ? atoi(argv[1]) : 15;
    printf("%.12f\n", serving(score, score));
    return 0;
}
