/* Reading a node of sysfs or procfs over and over. */
#pragma once
#include <stdbool.h>

typedef struct {
    const char *path;
    bool whole;     /* every line, not only the first */
    int descriptor; /* negative while it is closed */
} Node;

/* Prints the node's present value on one line and without tabs, or nothing if it cannot be read. */
void put_value(Node *node);
