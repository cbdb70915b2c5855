/* Recursion that marks and unmarks a global grid: counts self-avoiding walks on the square lattice. */
#include <stdio.h>
#include <stdlib.h>

#define MAX_STEPS 40
#define SIZE (2 * MAX_STEPS + 3)

static const int dx[4] = {1, 0, -1, 0};
static const int dy[4] = {0, 1, 0, -1};
static char visited[SIZE][SIZE];
static unsigned long long walks;

static void extend(int x, int y, int steps_left)
{
    if (steps_left == 0) {
        walks++;
        return;
    }
    visited[y][x] = 1;
    for (int d = 0; d < 4; d++) {
        int nx = x + dx[d], ny = y + dy[d];
        if (!visited[ny][nx])
            extend(nx, ny, steps_left - 1);
    }
    visited[y][x] = 0;
}

int main(int argc, char **argv)
{
    int steps = argc > 1 ? atoi(argv[1]) : 19;
    if (steps < 0 || steps > MAX_STEPS) {
        fprintf(stderr, "the number of steps must be from 0 to %d\n", MAX_STEPS);
        return 2;
    }
    extend(SIZE / 2, SIZE / 2, steps);
    printf("%llu walks of %d steps\n", walks, steps);
    return 0;
}
