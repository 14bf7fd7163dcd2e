// The only program in the smallest possible image.
#include <stdio.h>

int main(void) { return puts("hello") < 0; }
