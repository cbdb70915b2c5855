/* Makes, reads, lists, maps, renames and removes files in the working directory. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHOW(call) (errno = 0, result = (call), printf("%s = %ld (%d)\n", #call, result, result < 0 ? errno : 0))

int main(void) {
    long result;
    char line[4096] = "";
    struct stat status;

    SHOW(mkdir("folder", 0700));
    SHOW(mkdir("folder", 0700));
    SHOW(chdir("folder"));
    puts(strrchr(getcwd(line, sizeof line), '/'));

    FILE *file = fopen("numbers", "w+");
    for (int i = 0; i < 3000; i++)
        fprintf(file, "line %d\n", i);
    SHOW(ftell(file));
    SHOW(fseek(file, -10, SEEK_END));
    fputs(fgets(line, sizeof line, file), stdout);
    fclose(file);
    file = fopen("numbers", "a");
    fputs("appended\n", file);
    fclose(file);

    int fd = open("numbers", O_RDWR | O_CLOEXEC);
    SHOW(fcntl(fd, F_GETFD));
    SHOW(fcntl(fd, F_GETFL) & O_ACCMODE);
    SHOW(fcntl(fd, F_DUPFD, 40));
    SHOW(dup2(fd, 50));
    SHOW(pwrite(50, "LINE", 4, 7));
    SHOW(pread(40, line, 13, 0));
    printf("%.13s\n%.20s\n", line, (char *)mmap(0, 8192, PROT_READ, MAP_PRIVATE, fd, 4096));
    SHOW(fchmod(fd, 0640));
    SHOW(fstat(fd, &status));
    printf("%o %ld %ld %d\n", status.st_mode, (long)status.st_size, (long)status.st_nlink, status.st_mtime > 1e9);
    SHOW(ftruncate(fd, 5));
    SHOW(lseek(fd, 0, SEEK_END));
    SHOW(fsync(fd));
    SHOW(isatty(fd));
    SHOW(close(fd));
    SHOW(read(fd, line, 1));

    SHOW(symlink("numbers", "link"));
    SHOW(readlink("link", line, sizeof line));
    SHOW(rename("numbers", "renamed"));
    SHOW(stat("link", &status));
    SHOW(lstat("link", &status));
    SHOW(access("renamed", R_OK));
    SHOW(access("numbers", F_OK));
    SHOW(open("renamed/below", O_RDONLY));
    SHOW(open("renamed", O_CREAT | O_EXCL, 0600));
    struct dirent **entries;
    for (int i = 0, count = scandir(".", &entries, 0, alphasort); i < count; i++)
        printf("%s %d\n", entries[i]->d_name, entries[i]->d_type);

    int ends[2];
    SHOW(pipe(ends));
    struct pollfd request = {ends[0], POLLIN};
    SHOW(poll(&request, 1, 1));
    SHOW(write(ends[1], "x", 1));
    SHOW(poll(&request, 1, -1));
    SHOW(request.revents);
    SHOW(fputs("text", tmpfile()) >= 0);

    SHOW(chdir(".."));
    SHOW(rmdir("folder"));
    SHOW(remove("folder/link") + remove("folder/renamed") + remove("folder"));
    return 0;
}
