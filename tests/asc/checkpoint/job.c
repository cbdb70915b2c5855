/* A job that uses files in every way that a kill can catch half done. Its arguments: rounds, work in each. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static volatile long signals;
static void count(int number) { signals++; }

static long must(long result, const char *what) {
    if (result < 0)
        perror(what), exit(1);
    return result;
}
#define MUST(call) must(call, #call)

__attribute__((noinline)) static long work(long limit) {
    long total = 0;
    for (long start = 1; start < limit; start++)
        for (long value = start; value > 1; total++)
            value = value % 2 ? 3 * value + 1 : value / 2;
    return total;
}

static void put(const char *path, const char *mode, long value) {
    FILE *file = fopen(path, mode);
    MUST(file ? fprintf(file, "%ld\n", value) : -1);
    fclose(file);
}

int main(int argc, char **argv) {
    FILE *input = fopen("input", "r"), *table = fopen("table", "w"), *scratch = tmpfile();
    int record = MUST(open("record", O_RDWR | O_CREAT, 0644)), twin = dup(record), ends[2];
    MUST(ftruncate(record, 8192));
    long *mapped = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, record, 4096), sum = 0;
    MUST(flock(record, LOCK_EX));
    MUST(lockf(record, F_LOCK, 10));
    MUST(pipe(ends));
    MUST(write(ends[1], &sum, sizeof sum));
    MUST(mkdir("work", 0755));
    MUST(chdir("work"));
    umask(027);
    signal(SIGALRM, count);
    setvbuf(input, 0, _IONBF, 0);
    setvbuf(stdout, malloc(200), _IOFBF, 200);
    for (int round = 0; round < atoi(argv[1]); round++) {
        char name[32], former[32];
        long value;
        sum += fgetc(input) + getchar() + work(atol(argv[2]) + round) + signals + clock() % 7;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 50}}, 0);
        usleep(100);
        printf("round %d of the job has the sum %ld\n", round, sum);
        fprintf(table, "%1500ld\n", sum);
        fprintf(scratch, "%3000ld\n", sum);
        MUST(pread(record, &value, sizeof value, 800));
        value += sum;
        MUST(pwrite(record, &value, sizeof value, 800));
        MUST(write(round % 2 ? record : twin, &sum, 4));
        mapped[round % 3] += sum;
        MUST(write(ends[1], &sum, sizeof sum));
        MUST(read(ends[0], &value, sizeof value));
        put("log", "a", value);
        put("latest", "w", sum);
        put("draft", "wx", sum);
        MUST(rename("draft", "restart"));
        sprintf(name, "step%d", round), sprintf(former, "step%d", round - 1);
        MUST(round ? rename(former, name) : mkdir(name, 0755));
        MUST(chdir(name));
        MUST(round ? unlink("link") | unlink("alias") : 0);
        MUST(symlink(name, "link") | link("../restart", "alias"));
        MUST(chdir(".."));
    }
    rewind(scratch);
    for (long value; fscanf(scratch, "%ld", &value) == 1;)
        sum ^= value;
    printf("%ld after %ld signals\n", sum, signals);
    return 3;
}
