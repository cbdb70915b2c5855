/* The clocks agree with each other, and advance. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static long nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(void) {
    long before = nanoseconds(CLOCK_MONOTONIC);
    clock_t cpu_before = clock();
    usleep(2000);
    nanosleep(&(struct timespec){0, 1000000}, 0);
    printf("slept %d\n", nanoseconds(CLOCK_MONOTONIC) - before >= 3000000);
    printf("worked %d\n", cpu_before >= 0 && clock() >= cpu_before);

    time_t earlier = time(0);
    struct timeval now;
    gettimeofday(&now, 0);
    printf("agree %d\n", earlier <= now.tv_sec && now.tv_sec <= nanoseconds(CLOCK_REALTIME) / 1000000000);

    struct rusage usage;
    struct tms ticks;
    struct utsname names;
    getrusage(RUSAGE_SELF, &usage);
    uname(&names);
    printf("%d %d %ld %ld\n", usage.ru_maxrss > 0, times(&ticks) != -1, sysconf(_SC_CLK_TCK), sysconf(_SC_PAGESIZE));
    printf("%s %s\n", names.sysname, names.machine);
    return 0;
}
