/* A search tree scattered in memory, with costly work at each node. */
#include <stdio.h>
#include <stdlib.h>

typedef struct node {
    unsigned key;
    struct node *left, *right;
} Node;

static Node *insert(Node *t, unsigned key)
{
    if (!t) {
        t = calloc(1, sizeof *t);
        t->key = key;
    } else if (key < t->key)
        t->left = insert(t->left, key);
    else
        t->right = insert(t->right, key);
    return t;
}

static int divisors(unsigned n)
{
    int c = 0;
    for (unsigned d = 1; d <= n / d; d++)
        c += n % d == 0;
    return c;
}

static long walk(const Node *t)
{
    return t ? walk(t->left) + divisors(t->key) + walk(t->right) : 0;
}

int main(int argc, char **argv)
{
    Node *root = NULL;
    for (int i = argc > 1 ? atoi(argv[1]) : 80000; i > 0; i--)
        root = insert(root, rand());
    printf("%ld\n", walk(root));
}
