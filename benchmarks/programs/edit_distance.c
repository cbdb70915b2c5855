/* Totals with scratch memory in each iteration: edit distances from one query to many reads. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LEN 120
#define MIN(a, b) ((a) < (b) ? (a) : (b))

static int table[MAX_LEN + 1][MAX_LEN + 1];

int levenshtein(const char *a, const char *b)
{
    int n = strlen(a), m = strlen(b);
    int i, j;

    for (i = 0; i <= n; i++) table[i][0] = i;
    for (j = 0; j <= m; j++) table[0][j] = j;
    for (i = 1; i <= n; i++) {
        for (j = 1; j <= m; j++) {
            int gap = MIN(table[i - 1][j], table[i][j - 1]) + 1;
            int swap = table[i - 1][j - 1] + (a[i - 1] != b[j - 1]);
            table[i][j] = MIN(gap, swap);
        }
    }
    return table[n][m];
}

void make_read(char *out, unsigned id)
{
    unsigned h = id * 2654435761u + 1;
    int length = MAX_LEN - (h >> 16) % 40;

    while (length-- > 0) {
        h = (h ^ h >> 15) * 2246822519u + 7;
        *out++ = "ACGT"[h >> 30];
    }
    *out = '\0';
}

int main(int argc, char **argv)
{
    int reads = argc > 1 ? atoi(argv[1]) : 240000;
    char query[MAX_LEN + 1], read[MAX_LEN + 1];
    long total = 0;
    int id, nearest = 0, least = MAX_LEN + 1;

    make_read(query, 0);
    for (id = 1; id <= reads; id++) {
        make_read(read, id);
        int distance = levenshtein(query, read);
        total += distance;
        if (distance < least) {
            least = distance;
            nearest = id;
        }
    }
    printf("total %ld; read %d is nearest, at %d\n", total, nearest, least);
    return 0;
}
