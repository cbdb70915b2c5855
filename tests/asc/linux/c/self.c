/* Prints what a program learns about its machine and its stack. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

int main(void) {
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    printf("%ld %ld %d cores, on %d\n", sysconf(_SC_NPROCESSORS_ONLN), sysconf(_SC_NPROCESSORS_CONF),
           CPU_COUNT(&cores), sched_getcpu());
    printf("pinned %d, nice %d", sched_setaffinity(0, sizeof cores, &cores), nice(3));
    printf(" %d\n", getpriority(PRIO_PROCESS, 0));
    pthread_attr_t attributes;
    char *low;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) || pthread_attr_getstack(&attributes, (void **)&low, &size))
        return 1;
    printf("on the stack %d\n%zu\n", low < (char *)&size && (char *)&size < low + size, size);
}
