/* Prints what a program can see of signals and timers. Nothing printed depends on the machine's speed. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define SHOW(call) do { errno = 0; long result = (call); printf("%s = %ld, %d\n", #call, result, errno); } while (0)

static volatile sig_atomic_t count;
static sigjmp_buf escape;
static char *page, other_stack[1 << 16], large[1 << 20];
static int ends[2];
static sem_t semaphore;

static void on(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    sigaction(number, &action, 0);
}

static int is_blocked(int number) {
    sigset_t set;
    sigprocmask(SIG_BLOCK, 0, &set);
    return sigismember(&set, number);
}

static sigset_t mask(int how, int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(how, &set, 0);
    return set;
}

/* It repeats, so that a call is interrupted however late it begins. */
static void ring(int which, long microseconds) {
    setitimer(which, &(struct itimerval){{0, microseconds}, {0, microseconds}}, 0);
}

static void tell(int number, siginfo_t *info, void *context) {
    printf("signal %d, code %d, own %d, value %d, blocked %d, before %d\n", number, info->si_code,
           info->si_pid == getpid(), info->si_code == SI_QUEUE ? info->si_value.sival_int : 0, is_blocked(number),
           sigismember(&((ucontext_t *)context)->uc_sigmask, number));
    fesetround(FE_UPWARD);
}

static void tick(int number, siginfo_t *info, void *context) { count++; }
static void post(int number, siginfo_t *info, void *context) { sem_post(&semaphore); }
static void feed(int number, siginfo_t *info, void *context) { if (++count == 3) write(ends[1], "x", 1); }

static void unprotect(int number, siginfo_t *info, void *context) {
    printf("code %d at %ld\n", info->si_code, (char *)info->si_addr - page);
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

static void skip(int number, siginfo_t *info, void *context) {
    unsigned long *registers = ((ucontext_t *)context)->uc_mcontext.__gregs;
    printf("signal %d, at the pc %d\n", number, (unsigned long)info->si_addr == registers[0]);
    registers[0] += 4;
    registers[10] += 100;
}

static void leap(int number, siginfo_t *info, void *context) {
    stack_t stack;
    sigaltstack(0, &stack);
    printf("code %d, flags %d, on the other stack %d\n", info->si_code, stack.ss_flags,
           (unsigned long)((char *)&stack - other_stack) < sizeof other_stack);
    siglongjmp(escape, 1);
}

static int descend(volatile char *above) {
    volatile char frame[2000] = {*above};
    return descend(frame) + frame[1];
}

static void sending(void) {
    on(SIGUSR1, tell, 0);
    raise(SIGUSR1);
    SHOW(fegetround() == FE_TONEAREST);
    on(SIGUSR2, tell, SA_NODEFER | SA_RESETHAND);
    kill(getpid(), SIGUSR2);
    SHOW(signal(SIGUSR2, SIG_IGN) == SIG_DFL);
    SHOW(raise(SIGUSR2));
    on(SIGRTMIN + 2, tell, 0);
    for (int number = SIGUSR1, round = 0; round < 2; round++, number = SIGRTMIN + 2) {
        sigset_t set = mask(SIG_BLOCK, number);
        for (int value = 1; value <= 3; value++)
            sigqueue(getpid(), number, (union sigval){value});
        sigpending(&set);
        SHOW(sigismember(&set, number));
        mask(SIG_UNBLOCK, number);
    }
}

static void faults(void) {
    page = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    on(SIGSEGV, unprotect, 0);
    SHOW(((volatile char *)page)[24] = 7);
    on(SIGILL, skip, 0);
    register long a0 __asm__("a0") = 5;
    __asm__ volatile(".word 0xc0001073" : "+r"(a0));
    long changed = a0;
    SHOW(changed);
    on(SIGSEGV, leap, SA_ONSTACK);
    if (!sigsetjmp(escape, 1))
        *(volatile int *)8 = 0;
    SHOW(sigaltstack(&(stack_t){other_stack, 0, 100}, 0));
    SHOW(sigaltstack(&(stack_t){other_stack, 0, sizeof other_stack}, 0));
    if (!sigsetjmp(escape, 1))
        *(volatile int *)8 = 0;
    on(SIGABRT, leap, 0);
    if (!sigsetjmp(escape, 1))
        abort();
    SHOW(is_blocked(SIGSEGV));
}

static void overflown(int number, siginfo_t *info, void *context) { siglongjmp(escape, 1); }

static void waits(void) {
    sigset_t none;
    struct timespec minute = {60}, left;
    sigemptyset(&none);
    pipe(ends);
    on(SIGALRM, tick, 0);
    ring(ITIMER_REAL, 5000);
    SHOW(pause());
    SHOW(nanosleep(&minute, &left));
    SHOW(left.tv_sec > 0 && left.tv_sec <= 60);
    SHOW(read(ends[0], large, 1));
    SHOW(poll(&(struct pollfd){ends[0], POLLIN}, 1, -1));
    flock(open("lock", O_CREAT | O_RDWR, 0600), LOCK_EX);
    SHOW(flock(open("lock", O_RDWR), LOCK_EX));
    mkfifo("fifo", 0600);
    SHOW(open("fifo", O_RDONLY));
    SHOW(open("fifo", O_WRONLY));
    open("fifo", O_RDWR);
    SHOW(fcntl(open("fifo", O_RDONLY), F_GETFL) & O_NONBLOCK);
    SHOW(fcntl(open("fifo", O_WRONLY), F_GETFL) & O_NONBLOCK);
    sigset_t alarms = mask(SIG_BLOCK, SIGALRM);
    SHOW(sigsuspend(&none));
    SHOW(ppoll(0, 0, &minute, &none));
    SHOW(is_blocked(SIGALRM));
    SHOW(sigtimedwait(&alarms, 0, &minute));
    count = 0;
    on(SIGALRM, feed, SA_RESTART);
    mask(SIG_UNBLOCK, SIGALRM);
    SHOW(read(ends[0], large, 9));
    SHOW(write(ends[1], large, sizeof large) < sizeof large);
    sem_init(&semaphore, 0, 0);
    on(SIGALRM, post, SA_RESTART);
    SHOW(sem_wait(&semaphore));
    ring(ITIMER_REAL, 0);
    SHOW(sigtimedwait(&alarms, 0, &(struct timespec){0, 1000}));
    alarm(1000);
    SHOW(alarm(0) > 900);
    close(ends[0]);
    on(SIGPIPE, tell, 0);
    SHOW(write(ends[1], "x", 1));
}

static void timers(void) {
    on(SIGPROF, tick, 0);
    ring(ITIMER_PROF, 2000);
    for (count = 0; count < 3;)
        continue;
    ring(ITIMER_PROF, 0);
    timer_t timer;
    siginfo_t info;
    struct itimerspec setting;
    sigset_t set = mask(SIG_BLOCK, SIGUSR1);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1, .sigev_value = {42}};
    SHOW(timer_create(CLOCK_MONOTONIC, &event, &timer));
    SHOW(timer_settime(timer, 0, &(struct itimerspec){{500}, {0, 1000}}, 0));
    SHOW(sigwaitinfo(&set, &info));
    timer_gettime(timer, &setting);
    printf("code %d, value %d, interval %ld\n", info.si_code, info.si_value.sival_int, setting.it_interval.tv_sec);
    SHOW(timer_getoverrun(timer));
    SHOW(timer_delete(timer));
}

int main(void) {
    sending();
    faults();
    on(SIGSEGV, overflown, SA_ONSTACK);
    SHOW(sigsetjmp(escape, 1) ?: descend(large));
    waits();
    timers();
}
