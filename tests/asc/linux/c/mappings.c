/* Prints what mappings of files, of shared memory and of the image hold after each kind of change. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

#define RW (PROT_READ | PROT_WRITE)
#define PAGE 4096
#define SHOW(value) printf("%d: %s = %d\n", __LINE__, #value, (int)(value))
typedef volatile char *bytes;

static char data[PAGE] __attribute__((aligned(PAGE))) = {'D'};
static char blank[PAGE] __attribute__((aligned(PAGE)));

/* A page of A and a page of B. */
static int new_file(void) {
    char text[2 * PAGE];
    unlink("mapped");
    int file = open("mapped", O_RDWR | O_CREAT, 0600);
    memset(text, 'A', PAGE);
    memset(text + PAGE, 'B', PAGE);
    return write(file, text, sizeof text) == sizeof text ? file : -1;
}

static int stored(int file, long offset) {
    char byte;
    return pread(file, &byte, 1, offset) == 1 ? byte : -1;
}

static void made_writable(void) {
    int file = new_file();
    bytes p = mmap(0, PAGE, PROT_READ, MAP_SHARED, file, 0);
    SHOW(mprotect((void *)p, PAGE, RW));
    p[0] = 'Z', p[1] = 0;
    SHOW(msync((void *)p, PAGE, MS_SYNC));
    SHOW(stored(file, 0)), SHOW(stored(file, 1));
    p[2] = 'Y';
    mprotect((void *)p, PAGE, PROT_NONE);
    SHOW(stored(file, 2));
    p = mmap(0, PAGE, PROT_READ, MAP_SHARED, open("mapped", O_RDONLY), 0);
    SHOW(mprotect((void *)p, PAGE, RW) ? errno : 0);
    SHOW(mmap(0, PAGE, RW, MAP_SHARED, open("mapped", O_RDONLY), 0) == MAP_FAILED ? errno : 0);
    SHOW(mmap(0, PAGE, PROT_READ, MAP_PRIVATE, open("mapped", O_WRONLY), 0) == MAP_FAILED ? errno : 0);
}

static void changed_by_calls(int sharing) {
    int file = new_file(), other = open("mapped", O_RDWR), appender = open("mapped", O_WRONLY | O_APPEND);
    bytes p = mmap(0, 4 * PAGE, RW, sharing, file, 0);
    p[1] = 'x';
    SHOW(pwrite(other, "YZ", 2, PAGE - 1)), SHOW(p[1]), SHOW(p[PAGE - 1]), SHOW(p[PAGE]), SHOW(stored(other, 1));
    SHOW(write(appender, "end", 3)), SHOW(p[2 * PAGE + 2]), SHOW(p[2 * PAGE + 3]);
    SHOW(write(appender, "!", 1)), SHOW(p[2 * PAGE + 3]);
    SHOW(write(other, (void *)(p + 3 * PAGE), 1) < 0 ? errno : 0);
    SHOW(truncate("mapped", PAGE + 5)), SHOW(p[PAGE + 4]), SHOW(p[PAGE + 5]);
    SHOW(ftruncate(other, 4 * PAGE)), SHOW(p[PAGE + 5]), SHOW(p[2 * PAGE]), SHOW(p[4 * PAGE - 1]);
    off_t from = 0, to = 3 * PAGE;
    SHOW(copy_file_range(other, &from, other, &to, 8, 0)), SHOW(p[3 * PAGE + 1]);
    SHOW(pread(other, (void *)(p + 2 * PAGE), 4, 0)), SHOW(stored(other, 2 * PAGE));
    SHOW(write(open("mapped", O_WRONLY | O_TRUNC), "new", 3)), SHOW(p[1]), SHOW(p[3]);
}

static void remapped(int sharing) {
    int file = new_file();
    bytes p = mmap(0, PAGE, RW, sharing, file, 0);
    p[0] = 'x';
    p = mremap((void *)p, PAGE, 3 * PAGE, MREMAP_MAYMOVE);
    SHOW(p[0]), SHOW(p[PAGE]);
    SHOW(posix_fallocate(file, 0, 3 * PAGE));
    p[1] = p[2 * PAGE] = 'y';
    void *place = mmap(0, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    p = mremap((void *)p, 3 * PAGE, 3 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, place);
    SHOW(p == place), SHOW(p[2 * PAGE]);
    p[2] = p[PAGE] = 'z';
    SHOW(munmap((void *)(p + PAGE), PAGE));
    p[2 * PAGE + 1] = 'w';
    mmap((void *)p, PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    p[3] = 'v';
    SHOW(stored(file, 2)), SHOW(stored(file, 3)), SHOW(stored(file, PAGE)), SHOW(stored(file, 2 * PAGE + 1));
}

static void discarded(int flags, int protection) {
    bytes p = mmap(0, 2 * PAGE, RW, flags, flags & MAP_ANONYMOUS ? -1 : new_file(), 0);
    p[0] = p[PAGE] = 7;
    mprotect((void *)p, PAGE, protection);
    SHOW(madvise((void *)p, PAGE, MADV_DONTNEED));
    mprotect((void *)p, PAGE, RW);
    SHOW(p[0]), SHOW(p[PAGE]);
}

static void mapped_twice(void) {
    int file = new_file();
    bytes one = mmap(0, 2 * PAGE, RW, MAP_SHARED, file, 0), two = mmap(0, PAGE, RW, MAP_SHARED, file, PAGE);
    bytes view = mmap(0, 2 * PAGE, PROT_READ, MAP_SHARED, open("mapped", O_RDONLY), 0);
    int sum = 0;
    for (int i = 0; i < 20; i++) {
        one[PAGE + i] = i;
        two[i + 1] = two[i] + 3;
        sum += view[PAGE + i] * one[PAGE + i + 1];
    }
    SHOW(sum), SHOW(stored(file, PAGE + 20));
}

static void ring(void) {
    int file = memfd_create("ring", 0), source = new_file();
    SHOW(ftruncate(file, 2 * PAGE));
    char *p = mmap(0, 4 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int half = 0; half < 2; half++) mmap(p + half * 2 * PAGE, 2 * PAGE, RW, MAP_SHARED | MAP_FIXED, file, 0);
    close(file);
    bytes q = p;
    long *volatile across = (long *)(p + 2 * PAGE - 4);
    *(volatile long *)across = 0x0807060504030201;
    int first = q[0], last = q[4 * PAGE - 1];
    SHOW(first), SHOW(last);
    SHOW(pread(source, p + 100, 2 * PAGE, 0)), SHOW(q[99]), SHOW(q[100]), SHOW(q[2 * PAGE + 100]);
}

int main(void) {
    made_writable();
    for (int sharing = MAP_SHARED; sharing <= MAP_PRIVATE; sharing++) {
        changed_by_calls(sharing);
        remapped(sharing);
        discarded(sharing, RW), discarded(sharing, PROT_NONE);
        discarded(sharing | MAP_ANONYMOUS, RW), discarded(sharing | MAP_ANONYMOUS, PROT_NONE);
    }
    bytes initialized = data, zeroed = blank;
    initialized[0] = zeroed[0] = 1;
    madvise(data, PAGE, MADV_DONTNEED), madvise(blank, PAGE, MADV_DONTNEED);
    SHOW(initialized[0]), SHOW(zeroed[0]);
    bytes zeros = mmap(0, PAGE, RW, MAP_PRIVATE, open("/dev/zero", O_RDWR), 0);
    SHOW(++zeros[5]);
    mapped_twice();
    ring();
    return unlink("mapped");
}
