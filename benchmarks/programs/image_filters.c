/* Large data in several phases: an image is drawn, despeckled by a median, blurred, and measured. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { int side; uint8_t *pixels; } image;
typedef uint8_t (*filter)(const image *, int, int);

static int clamp(int v, int side) { return v < 0 ? 0 : v >= side ? side - 1 : v; }
static uint8_t at(const image *im, int x, int y) {
    return im->pixels[(size_t)clamp(y, im->side) * im->side + clamp(x, im->side)];
}

static uint8_t speckled_rings(const image *im, int x, int y) {
    uint32_t noise = (x * 73856093u ^ y * 19349663u) * 2654435761u;
    return (x * x + y * y) / im->side % 192 + (noise >> 26);
}

static uint8_t median(const image *im, int x, int y) {
    uint8_t window[25];
    for (int n = 0; n < 25; n++) {
        uint8_t value = at(im, x + n % 5 - 2, y + n / 5 - 2);
        int slot = n;
        for (; slot > 0 && window[slot - 1] > value; slot--)
            window[slot] = window[slot - 1];
        window[slot] = value;
    }
    return window[12];
}

static uint8_t blur(const image *im, int x, int y) {
    int sum = 0;
    for (int dy = -6; dy <= 6; dy++)
        for (int dx = -6; dx <= 6; dx++)
            sum += (7 - abs(dx)) * (7 - abs(dy)) * at(im, x + dx, y + dy);
    return sum / (49 * 49);
}

static image apply(image in, filter f) {
    image out = {in.side, malloc((size_t)in.side * in.side)};
    uint8_t *next = out.pixels;
    for (int y = 0; y < in.side; y++)
        for (int x = 0; x < in.side; x++)
            *next++ = f(&in, x, y);
    free(in.pixels);
    return out;
}

int main(int argc, char **argv) {
    image im = {argc > 1 ? atoi(argv[1]) : 2600, NULL};
    const filter pipeline[] = {speckled_rings, median, blur};
    for (int stage = 0; stage < 3; stage++)
        im = apply(im, pipeline[stage]);
    uint32_t checksum = 0;
    for (size_t i = 0; i < (size_t)im.side * im.side; i++)
        checksum = checksum * 33 ^ im.pixels[i];
    printf("checksum %08x\n", (unsigned)checksum);
    return 0;
}
