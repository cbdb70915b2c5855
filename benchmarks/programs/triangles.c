/* Appended results: right triangles with whole sides go into a vector that grows by realloc. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct triangle { int a, b, c; };

struct vector {
    struct triangle *items;
    size_t length, capacity;
};

static void push(struct vector *v, struct triangle t) {
    if (v->length == v->capacity) {
        v->capacity = v->capacity ? 2 * v->capacity : 16;
        v->items = realloc(v->items, v->capacity * sizeof *v->items);
        if (!v->items) {
            perror("realloc");
            exit(1);
        }
    }
    v->items[v->length++] = t;
}

/* The shortest leg of a right triangle with this hypotenuse, or 0 if there is none. */
static int shortest_leg(int c) {
    long long square = (long long)c * c;
    for (long long a = 1; 2 * a * a < square; a++) {
        long long rest = square - a * a, b = (long long)sqrt((double)rest);
        if (b * b == rest)
            return (int)a;
    }
    return 0;
}

int main(int argc, char **argv) {
    int longest = argc > 1 ? atoi(argv[1]) : 100000;
    struct vector found = {0};
    for (int c = 1; c <= longest; c++) {
        int a = shortest_leg(c);
        if (a == 0)
            continue;
        push(&found, (struct triangle){a, (int)sqrt((double)c * c - (double)a * a), c});
    }
    printf("%zu triangles\n", found.length);
    for (size_t i = 0; i < found.length; i += found.length / 10 + 1)
        printf("%d %d %d\n", found.items[i].a, found.items[i].b, found.items[i].c);
    free(found.items);
    return 0;
}
