#include "nodes.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_BYTES (1 << 16)
#define PAGE_BYTES 4096

static char text[MAX_BYTES + PAGE_BYTES + 1];

/* Fills `text`. A descriptor that was just opened is read in order, since some nodes cannot seek. */
static bool load(const Node *node, bool just_opened) {
    size_t length = 0;
    while (length < MAX_BYTES) {
        char *piece = text + length;
        ssize_t got = just_opened ? read(node->descriptor, piece, PAGE_BYTES)
                                  : pread(node->descriptor, piece, PAGE_BYTES, (off_t)length);
        if (got < 0) return false;
        length += (size_t)got;
        if (got == 0 || (!node->whole && memchr(piece, '\n', (size_t)got))) break;
    }
    text[length] = '\0';
    return true;
}

/* A node can go and come back, as when its CPU is unplugged, so one that fails is opened again. */
static bool refresh(Node *node) {
    if (node->descriptor >= 0) {
        if (load(node, false)) return true;
        close(node->descriptor);
    }
    node->descriptor = open(node->path, O_RDONLY | O_NONBLOCK);
    if (node->descriptor < 0) return false;
    if (load(node, true)) return true;
    close(node->descriptor);
    node->descriptor = -1;
    return false;
}

static void put_trimmed(char *line, size_t length) {
    for (size_t index = 0; index < length; index++)
        if (line[index] == '\t') line[index] = ' ';
    while (length && line[length - 1] == ' ') length--;
    while (length && *line == ' ') line++, length--;
    fwrite(line, 1, length, stdout);
}

void put_value(Node *node) {
    if (!refresh(node)) return;
    for (char *line = text; *line;) {
        size_t length = strcspn(line, "\n");
        if (node->whole) putchar(' ');
        put_trimmed(line, length);
        if (!node->whole) break;
        line += length + (line[length] == '\n');
    }
}
