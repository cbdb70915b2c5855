/* Independent iterations and a recursion, under a timer. With a second argument, prints where it struck. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>

static volatile unsigned long ticks, places;

static void tick(int number, siginfo_t *info, void *context) {
    ticks++;
    for (int index = 0; index < 32; index++)
        places = places * 31 + ((ucontext_t *)context)->uc_mcontext.__gregs[index];
}

static long paths(int n) { return n < 2 ? 1 : paths(n - 1) + paths(n - 2); }

__attribute__((noinline)) static long work(long limit) {
    long total = 0;
    for (long start = 1; start < limit; start++)
        for (long value = start; value > 1; total++)
            value = value % 2 ? 3 * value + 1 : value / 2;
    return total;
}

int main(int argc, char **argv) {
    long limit = atol(argv[1]), total = work(limit);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = tick, .sa_flags = SA_SIGINFO}, 0);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 3001}, {0, 3001}}, 0);
    total += work(limit + 1) + paths(32 + argc);
    while (!ticks)
        continue;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, 0);
    printf("%ld\n", total + work(limit + 2));
    if (argc > 2)
        printf("%lu %lx\n", ticks, places);
}
