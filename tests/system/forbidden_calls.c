// Makes a call that its policy forbids, by the route that argv[1] names, and prints the result.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void show(const char* step, long result) {
  printf("%s %s\n", step, result < 0 ? strerrorname_np(errno) : "done");
  fflush(stdout);
}

static long stack_filter(unsigned mkdir_action, unsigned flags) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mkdirat, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, mkdir_action),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {4, steps};
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

static void stack_filters(void) {
  show("listener", stack_filter(SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER));
  const unsigned actions[] = {SECCOMP_RET_ALLOW, SECCOMP_RET_LOG, SECCOMP_RET_TRACE,
                              SECCOMP_RET_USER_NOTIF, SECCOMP_RET_ERRNO};
  for (int index = 0; index < 5; ++index) {
    if (stack_filter(actions[index], 0) != 0) _exit(1);
    syscall(SYS_mkdirat, -1, "/tmp/made", 0700);
  }
  show("access", access("/tmp/made", F_OK));
}

int main(int count, char** words) {
  const char* route = words[count - 1];
#ifdef __x86_64__
  long call = 20;  // getpid on i386, and writev, which is allowed, on x86_64
  if (!strcmp(route, "i386")) __asm__ volatile("int $0x80" : "+a"(call) : : "memory");
  if (!strcmp(route, "x32")) syscall(0x40000000 | SYS_getpid);
#endif
  if (!strcmp(route, "stack")) stack_filters();
  if (!strcmp(route, "flood")) {
    for (int domain = 100; domain < 2100; ++domain) socket(domain, SOCK_STREAM, 0);
    for (int number = 1000; number < 3000; ++number) syscall(number);
    syscall(SYS_sync_file_range, -1, 0, 0, 0);
  }
  if (!strcmp(route, "mount")) {
    show("unshare", unshare(CLONE_NEWUSER | CLONE_NEWNS));
    show("mount", mount("none", "/tmp", "tmpfs", 0, NULL));
  }
  if (!strcmp(route, "chroot")) show("chroot", chroot("/tmp"));
  puts("survived");
}
