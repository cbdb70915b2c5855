/* Prints the results of the calls on files' sizes, dates, links, owners, modes and locks. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define SHOW(call) (errno = 0, show(#call, (long)(call)))

static void show(const char *call, long result) { printf("%s = %ld, %d\n", call, result, result < 0 ? errno : 0); }

static struct stat status(const char *path) {
    struct stat found = {0};
    lstat(path, &found);
    return found;
}

static void modes(int mask) {
    SHOW(umask(mask));
    close(open("file", O_WRONLY | O_CREAT, 0666)), mkdir("folder", 0777), mkfifo("folder/fifo", 0666);
    SHOW(status("file").st_mode), SHOW(status("folder").st_mode), SHOW(status("folder/fifo").st_mode);
    chmod("file", 0600), close(open("file", O_WRONLY | O_CREAT, 0666));
    SHOW(status("file").st_mode);
    unlink("file"), unlink("folder/fifo"), rmdir("folder");
}

static void names_and_dates(int file) {
    SHOW(link("a", "hard")), SHOW(link("a", "hard")), SHOW(symlink("a", "soft"));
    SHOW(linkat(AT_FDCWD, "soft", AT_FDCWD, "followed", AT_SYMLINK_FOLLOW)), SHOW(status("a").st_nlink);
    SHOW(utimensat(AT_FDCWD, "soft", (struct timespec[]){{100, 1}, {200, 2}}, 0));
    SHOW(utimensat(AT_FDCWD, "soft", (struct timespec[]){{300, 0}, {400, 0}}, AT_SYMLINK_NOFOLLOW));
    SHOW(futimens(file, (struct timespec[]){{500, 0}, {0, UTIME_OMIT}}));
    SHOW(status("a").st_atime), SHOW(status("a").st_mtime), SHOW(status("soft").st_mtime);
    unsigned long extended[32];
    SHOW(syscall(SYS_statx, AT_FDCWD, "soft", 0, 0x7ff, extended));
    SHOW(extended[2]), SHOW(extended[3]), SHOW(extended[5]), SHOW(extended[8]), SHOW(extended[14]);
    SHOW(extended[4] == status("a").st_ino), SHOW(extended[17]);
    SHOW(chown("a", getuid(), -1)), SHOW(fchown(file, -1, getgid())), SHOW(lchown("absent", -1, -1));
    SHOW(faccessat(AT_FDCWD, "a", X_OK, AT_EACCESS)), SHOW(access("a/b", F_OK)), SHOW(getgroups(0, 0));
    struct statvfs by_name, by_number;
    SHOW(statvfs(".", &by_name)), SHOW(fstatvfs(file, &by_number)), SHOW(statvfs("absent", &by_name));
    SHOW(by_name.f_blocks), SHOW(by_number.f_frsize), SHOW(by_number.f_namemax);
    unlink("hard"), unlink("soft"), unlink("followed");
}

static void transfers(int file) {
    char left[4] = "", right[4] = "";
    SHOW(pwritev(file, (struct iovec[]){{"abc", 3}, {"defgh", 5}}, 2, 2));
    SHOW(preadv(file, (struct iovec[]){{left, 3}, {right, 3}}, 2, 3));
    SHOW(pwrite(file, "x", 1, -1)), SHOW(pread(file, left, 1, -1));
    printf("%s %s\n", left, right);
    int copy = open("b", O_RDWR | O_CREAT, 0600);
    off_t offset = 4;
    SHOW(sendfile(copy, file, &offset, 99)), SHOW(offset), SHOW(lseek(file, 0, SEEK_CUR));
    SHOW(copy_file_range(file, 0, copy, 0, 3, 0)), SHOW(lseek(file, 0, SEEK_CUR)), SHOW(status("b").st_size);
    SHOW(truncate("b", 2)), SHOW(status("b").st_size), SHOW(truncate("b", -1)), SHOW(truncate(".", 0));
    SHOW(posix_fallocate(copy, 0, 5000)), SHOW(status("b").st_size);
    SHOW(posix_fadvise(copy, 0, 0, POSIX_FADV_SEQUENTIAL));
    unlink("b");
}

static void locks(int file) {
    int other = open("a", O_RDONLY);
    SHOW(flock(file, LOCK_EX)), SHOW(flock(other, LOCK_SH | LOCK_NB));
    SHOW(flock(file, LOCK_UN)), SHOW(flock(other, LOCK_SH | LOCK_NB));
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_CUR, .l_start = 2, .l_len = 4};
    SHOW(fcntl(other, F_SETLK, &lock)), SHOW(fcntl(file, F_SETLKW, &lock));
    SHOW(fcntl(other, F_GETLK, &lock)), SHOW(lock.l_type), SHOW(lock.l_start);
    lock = (struct flock){.l_type = F_RDLCK};
    SHOW(fcntl(other, F_OFD_GETLK, &lock)), SHOW(lock.l_type), SHOW(lock.l_start), SHOW(lock.l_len);
    lock = (struct flock){.l_type = F_RDLCK};
    SHOW(fcntl(other, F_OFD_SETLK, &lock)), SHOW(close(dup(file))), SHOW(fcntl(other, F_OFD_SETLK, &lock));
    SHOW(lockf(file, F_TLOCK, 0));
}

static void waiting(void) {
    int ends[2];
    SHOW(pipe(ends));
    for (int round = 0; round < 2; round++) {
        fd_set readable, writable;
        FD_ZERO(&readable);
        FD_ZERO(&writable);
        FD_SET(ends[0], &readable);
        FD_SET(ends[1], &writable);
        SHOW(select(ends[1] + 1, &readable, round ? &writable : 0, 0, &(struct timeval){0, 1000}));
        SHOW(FD_ISSET(ends[0], &readable)), SHOW(write(ends[1], "x", 1));
    }
    struct pollfd twice[] = {{ends[0], POLLIN}, {ends[0], POLLOUT}, {-1, POLLIN}, {900, POLLIN}};
    SHOW(poll(twice, 4, -1)), SHOW(twice[0].revents), SHOW(twice[1].revents), SHOW(twice[3].revents);
}

int main(void) {
    modes(077), modes(0), modes(027);
    int file = open("a", O_RDWR | O_CREAT, 0600);
    transfers(file);
    names_and_dates(file);
    locks(file);
    waiting();
    return unlink("a");
}
