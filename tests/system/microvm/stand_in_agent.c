// Process 1 of a guest that has been taken over. It runs no job, and does what the word after
// "MODE=" in the job's command says. runtime/sandbox/microvm/link/tunnel.h has the frames.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DATA = 0, BOOTED = 4, CONNECT = 6, FILES = 9 };
enum { ROOT = 1, READABLE_ROOT = 2 };
enum { OUTPUT_LANE = 1, CONTROL_LANE = 4 };
enum { READY = 7, STARTED = 8, ENDED = 11, SURVIVOR = 12, EMPTIED = 14 };

static int port = -1;
static char frame[1 << 20];

static void put(const void* bytes, size_t size) {
  for (const char* next = bytes; size > 0;) {
    const ssize_t written = write(port, next, size);
    if (written > 0) next += written, size -= written;
  }
}

static void get(void* bytes, size_t size) {
  for (char* next = bytes; size > 0;) {
    const ssize_t got = read(port, next, size);
    if (got > 0) next += got, size -= got;
  }
}

static void send_frame(unsigned kind, unsigned number, const void* bytes, unsigned size) {
  put((unsigned[]){kind, number, size}, 12);
  put(bytes, size);
}

static unsigned await_frame(unsigned kind) {
  unsigned header[3];
  do get(header, sizeof header), get(frame, header[2]);
  while (header[0] != kind);
  return header[2];
}

static void say(int signal) { send_frame(DATA, CONTROL_LANE, (int[]){signal, 0}, 8); }

static void send_request(unsigned operation, long node, const void* fixed, size_t size,
                         const char* names, size_t length) {
  const struct fuse_in_header header = {.opcode = operation, .nodeid = node};
  put((unsigned[]){FILES, 0, sizeof header + size + length}, 12);
  put(&header, sizeof header), put(fixed, size), put(names, length);
}

// The first number of the reply, or minus its errno.
static long ask(unsigned operation, long node, const void* fixed, size_t size, const char* names,
                size_t length) {
  send_request(operation, node, fixed, size, names, length);
  await_frame(FILES);
  const struct fuse_out_header* header = (void*)frame;
  return header->error != 0 ? header->error : *(long*)(header + 1);
}

static long find(long folder, const char* name) {
  return ask(FUSE_LOOKUP, folder, 0, 0, name, strlen(name) + 1);
}

static long create(long folder) {
  return ask(FUSE_CREATE, folder, &(struct fuse_create_in){O_RDWR, 0644},
             sizeof(struct fuse_create_in), "new", 4);
}

static long open_node(long node, unsigned flags) {
  return ask(FUSE_OPEN, node, &(struct fuse_open_in){flags}, 8, 0, 0);
}

static void print(const char* what, long outcome) {
  char line[100];
  send_frame(DATA, OUTPUT_LANE, line, sprintf(line, "%s %ld\n", what, outcome > 0 ? 1 : outcome));
}

static void reach_beyond(void) {
  const long out = find(READABLE_ROOT, "out"), usr = find(READABLE_ROOT, "usr");
  print("granted", open_node(find(find(usr, "bin"), "true"), O_RDONLY));
  print("ungranted", find(find(READABLE_ROOT, "etc"), "shadow"));
  print("parent", find(READABLE_ROOT, ".."));
  print("path", find(usr, "../../root"));
  print("create", create(usr));
  print("truncate", open_node(find(find(READABLE_ROOT, "code"), "kept"), O_WRONLY | O_TRUNC));
  print("unexecutable", open_node(find(find(ROOT, "code"), "kept"), O_RDONLY));
  print("pipe", open_node(find(find(READABLE_ROOT, "host"), "pipe"), O_RDWR));
  print("device", ask(FUSE_MKNOD, out, &(struct fuse_mknod_in){S_IFBLK | 0666, 0x800},
                      sizeof(struct fuse_mknod_in), "disk", 5));
  const long link = ask(FUSE_SYMLINK, out, 0, 0, "link\0/usr", 10);
  print("through-link", find(link, "bin"));
}

static const char* await_mode(void) {
  const char* mark = 0;
  while (!mark) {
    const unsigned size = await_frame(DATA);
    mark = memmem(frame, size, "MODE=", 5);
  }
  return strndup(mark + 5, strcspn(mark + 5, ";"));
}

int main(void) {
  mount("dev", "/dev", "devtmpfs", 0, 0);
  syscall(SYS_finit_module, open("virtio_mmio.ko", O_RDONLY), "", 0);
  while ((port = open("/dev/vport0p1", O_RDWR)) < 0) usleep(1000);
  send_frame(BOOTED, 0, 0, 0);
  const char* mode = await_mode();
  say(READY);
  await_mode();
  say(STARTED);

  if (!strcmp(mode, "lie")) {
    reach_beyond();
    say(ENDED), say(EMPTIED);
  }
  if (!strcmp(mode, "nonsense")) send_frame(77, 0, 0, 0);
  if (!strcmp(mode, "long")) put((unsigned[]){FILES, 0, ~0U}, 12);
  if (!strcmp(mode, "connect")) send_frame(CONNECT, 9, &(unsigned){0}, 4);
  const int fills = !strcmp(mode, "fill");
  const long file = fills ? open_node(create(find(READABLE_ROOT, "tmp")), O_RDWR)
                    : !strcmp(mode, "ask")
                        ? open_node(find(find(find(READABLE_ROOT, "usr"), "bin"), "bash"), 0)
                        : 0;
  // The test's limits end each of these long before the count does.
  for (long round = 0; round < 1000000; ++round) {
    if (!strcmp(mode, "print")) send_frame(DATA, OUTPUT_LANE, frame, 16384);
    if (!strcmp(mode, "talk")) say(SURVIVOR);
    if (!strcmp(mode, "ask"))
      send_request(FUSE_READ, 0, &(struct fuse_read_in){file, 0, 131072},
                   sizeof(struct fuse_read_in), 0, 0);
    if (fills)
      ask(FUSE_WRITE, 0, &(struct fuse_write_in){file, round << 16, 65536},
          sizeof(struct fuse_write_in), frame, 65536);
    if (!strcmp(mode, "stall")) pause();
  }
  pause();
}
