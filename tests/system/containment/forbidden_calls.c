// Makes a call that its policy forbids, by the route that argv[1] names, and prints the result.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void show(const char* step, long result) {
  printf("%s %s\n", step, result < 0 ? strerrorname_np(errno) : "done");
  fflush(stdout);
}

static long stack_filter(unsigned call, unsigned action, unsigned flags) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {4, steps};
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

static void stack_filters(void) {
  show("listener",
       stack_filter(SYS_mkdirat, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER));
  const unsigned actions[] = {SECCOMP_RET_ALLOW, SECCOMP_RET_LOG, SECCOMP_RET_TRACE,
                              SECCOMP_RET_USER_NOTIF, SECCOMP_RET_ERRNO};
  for (int index = 0; index < 5; ++index) {
    if (stack_filter(SYS_mkdirat, actions[index], 0) != 0) _exit(1);
    syscall(SYS_mkdirat, -1, "/tmp/made", 0700);
  }
  show("access", access("/tmp/made", F_OK));
}

static void tick(int number) { (void)number; }

// A signal that comes before the supervisor has seen a refused call takes the call back.
static void call_under_a_timer(int calls) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 30}}, NULL);
  syscall(SYS_syslog, 10, 0, 0);
  for (int made = 1; made < calls; ++made) {
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 1 + made % 40}}, NULL);
    syscall(SYS_syslog, 10, 0, 0);
  }
}

static void* call_once(void* unused) {
  call_under_a_timer(1);
  return unused;
}

// Its parent learns nothing of how it ended.
static void in_an_orphan(long flags, void* (*work)(void*)) {
  int ends[2];
  char none;
  if (pipe(ends) != 0) _exit(1);
  signal(SIGCHLD, SIG_IGN);
  if (syscall(SYS_clone, SIGCHLD | flags, 0, 0, 0, 0) == 0) {
    if (fork() == 0) work(NULL);
    _exit(0);
  }
  close(ends[1]);
  if (read(ends[0], &none, 1) != 0) _exit(1);
}

static void* call_behind_own_filter(void* unused) {
  show("filter", stack_filter(SYS_syslog, SECCOMP_RET_ERRNO, 0));
  return call_once(unused);
}

int main(int count, char** words) {
  const char* route = words[count - 1];
#ifdef __x86_64__
  long call = 20;  // getpid on i386, and writev, which is allowed, on x86_64
  if (!strcmp(route, "i386")) __asm__ volatile("int $0x80" : "+a"(call) : : "memory");
  if (!strcmp(route, "x32")) syscall(0x40000000 | SYS_getpid);
#endif
  if (!strcmp(route, "stack")) stack_filters();
  if (!strcmp(route, "timer")) call_once(NULL);
  if (!strcmp(route, "timer-flood")) call_under_a_timer(2000);
  if (!strcmp(route, "orphan")) in_an_orphan(0, call_once);
  if (!strcmp(route, "untraced")) in_an_orphan(CLONE_UNTRACED, call_once);
  if (!strcmp(route, "own-filter")) call_behind_own_filter(NULL);
  if (!strcmp(route, "thread")) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, call_once, NULL) != 0) return 1;
    pthread_join(thread, NULL);
  }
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
