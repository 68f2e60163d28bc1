// Prints the nanoseconds that a round of futex, mmap, ioctl and read takes, in the fastest of many
// batches: whatever else the machine does can only add to a batch.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { batches = 200, rounds = 500, page_size = 4096 };

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(void) {
  const int zero = open("/dev/zero", O_RDONLY);
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
  void* page = mmap(NULL, page_size, PROT_READ, flags, -1, 0);
  if (zero < 0 || page == MAP_FAILED) err(1, "cannot prepare");
  int word = 0;
  double fastest = 0;
  for (int batch = 0; batch < batches; ++batch) {
    const double start = nanoseconds();
    for (int round = 0; round < rounds; ++round) {
      if (syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0) != 0) err(1, "futex");
      if (mmap(page, page_size, PROT_READ, flags | MAP_FIXED, -1, 0) != page) err(1, "mmap");
      if (ioctl(zero, FIOCLEX) != 0) err(1, "ioctl");
      if (read(zero, &word, 1) != 1) err(1, "read");
    }
    const double taken = (nanoseconds() - start) / rounds;
    if (batch == 0 || taken < fastest) fastest = taken;
  }
  printf("%.1f\n", fastest);
}
