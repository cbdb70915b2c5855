/* interrupted STEPS [FILE] adds 1 to each cell in order, in each step. The cells are FILE's, if there is one.
 * Every handler looks whether they are in a state that this order leads through. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

enum { ROWS = 96, COLUMNS = 512, CELLS = ROWS * COLUMNS, PERIOD = 64 };

static long (*grid)[COLUMNS], rows = ROWS;
static volatile long signals, disorders, positions;

static void inspect(int number) {
    const long *cells = grid[0];
    long position = 0;
    while (position < CELLS && cells[position] == cells[0]) position++;
    for (long k = position; k < CELLS; k++) disorders += cells[k] != cells[0] - 1;
    signals++, positions += position;
    if (number == SIGSEGV) mprotect(grid, CELLS * sizeof(long), PROT_READ | PROT_WRITE);
}

static __attribute__((noinline, noclone)) void sweep(void) {
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < COLUMNS; j++) grid[i][j]++;
}

int main(int argc, char **argv) {
    int file = argc > 2 ? open(argv[2], O_RDWR) : -1, sharing = argc > 2 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
    grid = mmap(0, CELLS * sizeof(long), PROT_READ | PROT_WRITE, sharing, file, 0);
    signal(SIGSEGV, inspect), signal(SIGALRM, inspect), signal(SIGUSR1, inspect);
    __asm__ volatile("" : "+m"(rows));
    for (long step = 1, steps = atol(argv[1]); step <= steps; step++) {
        if (step % PERIOD == 0) mprotect(grid[step * 5 % ROWS], sizeof grid[0], PROT_READ);
        if (step % PERIOD == PERIOD / 2) setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 150}, 0);
        sweep();
    }
    printf("%ld %ld %ld\n", signals, disorders, positions);
}
