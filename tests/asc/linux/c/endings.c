/* Ends in the way that its argument names. */
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *work(void *argument) { return argument; }
static void handle(int number) { _exit(number); }

int main(int argc, char **argv) {
    const char *way = argv[1];
    pthread_t thread;
    assert(strcmp(way, "assert"));
    if (!strcmp(way, "abort"))
        abort();
    if (!strcmp(way, "raise"))
        raise(SIGTERM);
    if (!strcmp(way, "ignore") && signal(SIGTERM, SIG_IGN) == SIG_DFL)
        raise(SIGTERM);
    if (!strcmp(way, "unknown"))
        return syscall(9999) == -1 ? errno : 0;
    if (!strcmp(way, "handler") && signal(SIGUSR1, handle) == SIG_DFL)
        raise(SIGUSR1);
    if (!strcmp(way, "thread"))
        pthread_create(&thread, 0, work, 0);
    if (!strcmp(way, "fork"))
        fork();
    if (!strcmp(way, "system"))
        return system("true");
    return 300;
}
