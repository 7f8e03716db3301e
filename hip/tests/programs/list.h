#pragma once
#include "check.h"

struct Node {
    const Node *next;
    int value;
};

int sum_on_device(const Node *first);
