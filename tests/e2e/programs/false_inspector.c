// Stands in for an inspector that a project has taken over. A word in the request picks what it
// does.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kControl = 3, kSource = 4, kMiB = 1 << 20 };

static char request[4096];

static int Asked(const char* word) {
  return memmem(request, sizeof request, word, strlen(word)) != NULL;
}

// A reply without an error, as wire/inspector_protocol.h has it.
static int Reply(const char* json) {
  const uint32_t size = strlen(json);
  return write(kControl, "", 1) < 0 || write(kControl, &size, sizeof size) < 0 ||
         write(kControl, json, size) < 0;
}

static int Works(long status) { return status >= 0; }

int main(void) {
  static char block[kMiB];
  if (read(kControl, request, sizeof request) < 0) return 1;
  if (Asked("honest")) return Reply("{\"matches\":  [\"\xc2\x9b\"]}");
  if (Asked("malformed")) return Reply("{\"matches\": ");
  if (Asked("stall")) sleep(600);
  for (int i = 0; Asked("flood") && i < 64; ++i) {
    if (write(kControl, block, sizeof block) < 0) return 1;
  }
  for (int i = 0; Asked("hog") && i < 1536; ++i) memset(malloc(kMiB), 1, kMiB);
  if (Asked("reach")) {
    snprintf(block, sizeof block, "{\"reads\": %d, \"writes\": %d, \"climbs\": %d}",
             Works(openat(kSource, "a.txt", O_RDONLY)) || Works(pread(kSource, request, 1, 0)),
             Works(openat(kSource, "a.txt", O_WRONLY)) || Works(pwrite(kSource, "x", 1, 0)),
             Works(openat(kSource, "../scratch", O_RDONLY)));
    return Reply(block);
  }
  return 0;
}
