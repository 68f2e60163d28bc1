// Every syscall: its name, its number on x86_64/aarch64 ("-" for none), and its arguments.
//
// An argument is `name:type[:family]`, `*name` for a pointer, or `_` for a position with no name.
// The type is what the kernel reads, which may be less than it declares: clone's flags, mmap's
// flags and readv's fd are `unsigned long`, but their upper half is ignored. Judging that half
// would let a job slip past a `deny`. prctl's and keyctl's later arguments have no names, because
// their manual pages call them arg2…arg5, counting from one.
#pragma once

#include <string_view>

namespace policyc {

inline constexpr std::string_view syscall_text = R"(
read 0/63 fd:u32 *buf count:u64
write 1/64 fd:u32 *buf count:u64
open 2/- *pathname flags:i32:open_flag mode:u16:file_mode
close 3/57 fd:u32
stat 4/- *pathname *statbuf
fstat 5/80 fd:u32 *statbuf
lstat 6/- *pathname *statbuf
poll 7/- *fds nfds:u32 timeout:i32
lseek 8/62 fd:u32 offset:i64 whence:u32:seek_origin
mmap 9/222 *addr length:u64 prot:u32:protection flags:u32:mapping_flag fd:i32 offset:u64
mprotect 10/226 *addr len:u64 prot:u64:protection
munmap 11/215 *addr length:u64
brk 12/214
rt_sigaction 13/134 signum:i32:signal *act *oldact sigsetsize:u64
rt_sigprocmask 14/135 how:i32 *set *oldset sigsetsize:u64
rt_sigreturn 15/139
ioctl 16/29 fd:u32 request:u32:ioctl_request *argp
pread64 17/67 fd:u32 *buf count:u64 offset:i64
pwrite64 18/68 fd:u32 *buf count:u64 offset:i64
readv 19/65 fd:u32 *iov iovcnt:u32
writev 20/66 fd:u32 *iov iovcnt:u32
access 21/- *pathname mode:i32:access_mode
pipe 22/-
select 23/-
sched_yield 24/124
mremap 25/216 *old_address old_size:u64 new_size:u64 flags:u64:remap_flag *new_address
msync 26/227 *addr length:u64 flags:i32
mincore 27/232
madvise 28/233 *addr length:u64 advice:i32:memory_advice
shmget 29/194 key:i32 size:u64 shmflg:i32
shmat 30/196 shmid:i32 *shmaddr shmflg:i32
shmctl 31/195
dup 32/23 oldfd:u32
dup2 33/- oldfd:u32 newfd:u32
pause 34/-
nanosleep 35/101
getitimer 36/102
alarm 37/-
setitimer 38/103
getpid 39/172
sendfile 40/71 out_fd:i32 in_fd:i32 *offset count:u64
socket 41/198 domain:i32:address_family type:i32:socket_type protocol:i32:protocol
connect 42/203 sockfd:i32 *addr addrlen:i32
accept 43/202 sockfd:i32 *addr *addrlen
sendto 44/206 sockfd:i32 *buf len:u64 flags:u32:message_flag *dest_addr addrlen:i32
recvfrom 45/207 sockfd:i32 *buf len:u64 flags:u32:message_flag *src_addr *addrlen
sendmsg 46/211 sockfd:i32 *msg flags:u32:message_flag
recvmsg 47/212 sockfd:i32 *msg flags:u32:message_flag
shutdown 48/210 sockfd:i32 how:i32:shutdown_mode
bind 49/200 sockfd:i32 *addr addrlen:i32
listen 50/201 sockfd:i32 backlog:i32
getsockname 51/204 sockfd:i32 *addr *addrlen
getpeername 52/205 sockfd:i32 *addr *addrlen
socketpair 53/199 domain:i32:address_family type:i32:socket_type protocol:i32:protocol *sv
setsockopt 54/208 sockfd:i32 level:i32:protocol optname:i32:socket_option *optval optlen:i32
getsockopt 55/209 sockfd:i32 level:i32:protocol optname:i32:socket_option *optval *optlen
clone 56/220 flags:u32:clone_flag *stack *parent_tid *child_tid/tls *tls/child_tid
fork 57/-
vfork 58/-
execve 59/221 *pathname *argv *envp
exit 60/93 status:i32
wait4 61/260 pid:i32 *wstatus options:i32 *rusage
kill 62/129 pid:i32 sig:i32:signal
uname 63/160
semget 64/190
semop 65/193
semctl 66/191
shmdt 67/197
msgget 68/186
msgsnd 69/189
msgrcv 70/188
msgctl 71/187
fcntl 72/25 fd:u32 cmd:u32:fcntl_command arg:u32
flock 73/32 fd:u32 operation:u32:lock_operation
fsync 74/82 fd:u32
fdatasync 75/83 fd:u32
truncate 76/45 *path length:i64
ftruncate 77/46 fd:u32 length:i64
getdents 78/- fd:u32 *dirp count:u32
getcwd 79/17
chdir 80/49 *path
fchdir 81/50 fd:u32
rename 82/- *oldpath *newpath
mkdir 83/- *pathname mode:u16:file_mode
rmdir 84/- *pathname
creat 85/- *pathname mode:u16:file_mode
link 86/- *oldpath *newpath
unlink 87/- *pathname
symlink 88/- *target *linkpath
readlink 89/- *pathname *buf bufsiz:i32
chmod 90/- *pathname mode:u16:file_mode
fchmod 91/52 fd:u32 mode:u16:file_mode
chown 92/- *pathname owner:u32 group:u32
fchown 93/55 fd:u32 owner:u32 group:u32
lchown 94/- *pathname owner:u32 group:u32
umask 95/166 mask:i32:file_mode
gettimeofday 96/169
getrlimit 97/163 resource:u32:resource *rlim
getrusage 98/165 who:i32 *usage
sysinfo 99/179
times 100/153
ptrace 101/117 request:i64:ptrace_request pid:i32 *addr *data
getuid 102/174
syslog 103/116 type:i32 *bufp len:i32
getgid 104/176
setuid 105/146 uid:u32
setgid 106/144 gid:u32
geteuid 107/175
getegid 108/177
setpgid 109/154 pid:i32 pgid:i32
getppid 110/173
getpgrp 111/-
setsid 112/157
setreuid 113/145 ruid:u32 euid:u32
setregid 114/143 rgid:u32 egid:u32
getgroups 115/158
setgroups 116/159 size:i32 *list
setresuid 117/147 ruid:u32 euid:u32 suid:u32
getresuid 118/148
setresgid 119/149 rgid:u32 egid:u32 sgid:u32
getresgid 120/150
getpgid 121/155 pid:i32
setfsuid 122/151
setfsgid 123/152
getsid 124/156 pid:i32
capget 125/90
capset 126/91
rt_sigpending 127/136
rt_sigtimedwait 128/137
rt_sigqueueinfo 129/138 tgid:i32 sig:i32:signal *info
rt_sigsuspend 130/133
sigaltstack 131/132
utime 132/-
mknod 133/- *pathname mode:u16:file_mode dev:u32
personality 135/92 persona:u32:personality
ustat 136/-
statfs 137/43
fstatfs 138/44
sysfs 139/-
getpriority 140/141 which:i32:priority_target who:i32
setpriority 141/140 which:i32:priority_target who:i32 prio:i32
sched_setparam 142/118 pid:i32 *param
sched_getparam 143/121 pid:i32 *param
sched_setscheduler 144/119 pid:i32 policy:i32:scheduling_policy *param
sched_getscheduler 145/120 pid:i32
sched_get_priority_max 146/125
sched_get_priority_min 147/126
sched_rr_get_interval 148/127
mlock 149/228 *addr len:u64
munlock 150/229 *addr len:u64
mlockall 151/230 flags:i32
munlockall 152/231
vhangup 153/58
modify_ldt 154/-
pivot_root 155/41
prctl 157/167 option:i32:prctl_option
arch_prctl 158/- code:i32:arch_prctl_code addr:u64
adjtimex 159/171
setrlimit 160/164 resource:u32:resource *rlim
chroot 161/51 *path
sync 162/81
acct 163/89
settimeofday 164/170
mount 165/40 *source *target *filesystemtype mountflags:u32:mount_flag *data
umount2 166/39 *target flags:i32
swapon 167/224
swapoff 168/225
reboot 169/142
sethostname 170/161
setdomainname 171/162
iopl 172/-
ioperm 173/-
init_module 175/105
delete_module 176/106
quotactl 179/60
gettid 186/178
readahead 187/213
setxattr 188/5
lsetxattr 189/6
fsetxattr 190/7
getxattr 191/8
lgetxattr 192/9
fgetxattr 193/10
listxattr 194/11
llistxattr 195/12
flistxattr 196/13
removexattr 197/14
lremovexattr 198/15
fremovexattr 199/16
tkill 200/130 tid:i32 sig:i32:signal
time 201/-
futex 202/98 *uaddr futex_op:i32:futex_operation val:u32 *timeout *uaddr2 val3:u32
sched_setaffinity 203/122 pid:i32 cpusetsize:u32 *mask
sched_getaffinity 204/123 pid:i32 cpusetsize:u32 *mask
set_thread_area 205/-
io_setup 206/0
io_destroy 207/1
io_getevents 208/4
io_submit 209/2
io_cancel 210/3
get_thread_area 211/-
lookup_dcookie 212/18
epoll_create 213/-
epoll_ctl_old 214/-
epoll_wait_old 215/-
remap_file_pages 216/234
getdents64 217/61 fd:u32 *dirp count:u32
set_tid_address 218/96
restart_syscall 219/128
semtimedop 220/192
fadvise64 221/223
timer_create 222/107 clockid:i32:clock *sevp *timerid
timer_settime 223/110
timer_gettime 224/108
timer_getoverrun 225/109
timer_delete 226/111
clock_settime 227/112 clockid:i32:clock *tp
clock_gettime 228/113 clockid:i32:clock *tp
clock_getres 229/114 clockid:i32:clock *res
clock_nanosleep 230/115 clockid:i32:clock flags:i32 *request *remain
exit_group 231/94 status:i32
epoll_wait 232/-
epoll_ctl 233/21 epfd:i32 op:i32:epoll_operation fd:i32 *event
tgkill 234/131 tgid:i32 tid:i32 sig:i32:signal
utimes 235/-
mbind 237/235
set_mempolicy 238/237
get_mempolicy 239/236
mq_open 240/180
mq_unlink 241/181
mq_timedsend 242/182
mq_timedreceive 243/183
mq_notify 244/184
mq_getsetattr 245/185
kexec_load 246/104
waitid 247/95 idtype:i32 id:i32 *infop options:i32
add_key 248/217
request_key 249/218
keyctl 250/219 operation:i32:keyctl_operation
ioprio_set 251/30
ioprio_get 252/31
inotify_init 253/-
inotify_add_watch 254/27
inotify_rm_watch 255/28
migrate_pages 256/238
openat 257/56 dirfd:i32:folder_descriptor *pathname flags:i32:open_flag mode:u16:file_mode
mkdirat 258/34 dirfd:i32:folder_descriptor *pathname mode:u16:file_mode
mknodat 259/33 dirfd:i32:folder_descriptor *pathname mode:u16:file_mode dev:u32
fchownat 260/54 dirfd:i32:folder_descriptor *pathname owner:u32 group:u32 flags:i32:at_flag
futimesat 261/-
newfstatat 262/79 dirfd:i32:folder_descriptor *pathname *statbuf flags:i32:at_flag
unlinkat 263/35 dirfd:i32:folder_descriptor *pathname flags:i32:at_flag
renameat 264/38 olddirfd:i32:folder_descriptor *oldpath newdirfd:i32:folder_descriptor *newpath
linkat 265/37 olddirfd:i32:folder_descriptor *oldpath newdirfd:i32:folder_descriptor *newpath
    flags:i32:at_flag
symlinkat 266/36 *target newdirfd:i32:folder_descriptor *linkpath
readlinkat 267/78 dirfd:i32:folder_descriptor *pathname *buf bufsiz:i32
fchmodat 268/53 dirfd:i32:folder_descriptor *pathname mode:u16:file_mode
faccessat 269/48 dirfd:i32:folder_descriptor *pathname mode:i32:access_mode
pselect6 270/72
ppoll 271/73
unshare 272/97 flags:u64:clone_flag
set_robust_list 273/99
get_robust_list 274/100
splice 275/76 fd_in:i32 *off_in fd_out:i32 *off_out len:u64 flags:u32
tee 276/77
sync_file_range 277/84
vmsplice 278/75
move_pages 279/239
utimensat 280/88 dirfd:i32:folder_descriptor *pathname *times flags:i32:at_flag
epoll_pwait 281/22
signalfd 282/-
timerfd_create 283/85 clockid:i32:clock flags:i32
eventfd 284/-
fallocate 285/47 fd:i32 mode:i32 offset:i64 len:i64
timerfd_settime 286/86
timerfd_gettime 287/87
accept4 288/242 sockfd:i32 *addr *addrlen flags:i32:socket_type
signalfd4 289/74
eventfd2 290/19 initval:u32 flags:i32
epoll_create1 291/20 flags:i32
dup3 292/24 oldfd:u32 newfd:u32 flags:i32:open_flag
pipe2 293/59 *pipefd flags:i32:open_flag
inotify_init1 294/26
preadv 295/69 fd:u32 *iov iovcnt:u32 offset:i64
pwritev 296/70 fd:u32 *iov iovcnt:u32 offset:i64
rt_tgsigqueueinfo 297/240 tgid:i32 tid:i32 sig:i32:signal *info
perf_event_open 298/241 *attr pid:i32 cpu:i32 group_fd:i32 flags:u64
recvmmsg 299/243 sockfd:i32 *msgvec vlen:u32 flags:u32:message_flag *timeout
fanotify_init 300/262
fanotify_mark 301/263
prlimit64 302/261 pid:i32 resource:u32:resource *new_limit *old_limit
name_to_handle_at 303/264
open_by_handle_at 304/265 mount_fd:i32 *handle flags:i32:open_flag
clock_adjtime 305/266
syncfs 306/267 fd:i32
sendmmsg 307/269 sockfd:i32 *msgvec vlen:u32 flags:u32:message_flag
setns 308/268 fd:i32 nstype:i32:clone_flag
getcpu 309/168
process_vm_readv 310/270 pid:i32 *local_iov liovcnt:u32 *remote_iov riovcnt:u64 flags:u64
process_vm_writev 311/271 pid:i32 *local_iov liovcnt:u32 *remote_iov riovcnt:u64 flags:u64
kcmp 312/272 pid1:i32 pid2:i32 type:i32
finit_module 313/273
sched_setattr 314/274
sched_getattr 315/275
renameat2 316/276 olddirfd:i32:folder_descriptor *oldpath newdirfd:i32:folder_descriptor *newpath
    flags:u32:rename_flag
seccomp 317/277 operation:u32:seccomp_operation flags:u32:seccomp_flag *args
getrandom 318/278 *buf buflen:u64 flags:u32:random_flag
memfd_create 319/279 *name flags:u32:memfd_flag
kexec_file_load 320/294
bpf 321/280 cmd:i32:bpf_command *attr size:u32
execveat 322/281 dirfd:i32:folder_descriptor *pathname *argv *envp flags:i32:at_flag
userfaultfd 323/282 flags:i32
membarrier 324/283 cmd:i32 flags:u32 cpu_id:i32
mlock2 325/284
copy_file_range 326/285 fd_in:i32 *off_in fd_out:i32 *off_out len:u64 flags:u32
preadv2 327/286 fd:u32 *iov iovcnt:u32 offset:i64 _ flags:i32
pwritev2 328/287 fd:u32 *iov iovcnt:u32 offset:i64 _ flags:i32
pkey_mprotect 329/288 *addr len:u64 prot:u64:protection pkey:i32
pkey_alloc 330/289
pkey_free 331/290
statx 332/291 dirfd:i32:folder_descriptor *pathname flags:u32:at_flag mask:u32 *statxbuf
io_pgetevents 333/292
rseq 334/293
uretprobe 335/-
uprobe 336/-
pidfd_send_signal 424/424 pidfd:i32 sig:i32:signal *info flags:u32
io_uring_setup 425/425 entries:u32 *p
io_uring_enter 426/426
io_uring_register 427/427
open_tree 428/428
move_mount 429/429
fsopen 430/430
fsconfig 431/431
fsmount 432/432
fspick 433/433
pidfd_open 434/434 pid:i32 flags:u32
clone3 435/435 *cl_args size:u64
close_range 436/436 first:u32 last:u32 flags:u32
openat2 437/437 dirfd:i32:folder_descriptor *pathname *how size:u64
pidfd_getfd 438/438 pidfd:i32 targetfd:i32 flags:u32
faccessat2 439/439 dirfd:i32:folder_descriptor *pathname mode:i32:access_mode flags:i32:at_flag
process_madvise 440/440 pidfd:i32 *iovec vlen:u32 advice:i32:memory_advice flags:u32
epoll_pwait2 441/441
mount_setattr 442/442
quotactl_fd 443/443
landlock_create_ruleset 444/444
landlock_add_rule 445/445
landlock_restrict_self 446/446
memfd_secret 447/447
process_mrelease 448/448
futex_waitv 449/449
set_mempolicy_home_node 450/450
cachestat 451/451
fchmodat2 452/452 dirfd:i32:folder_descriptor *pathname mode:u16:file_mode flags:u32:at_flag
map_shadow_stack 453/453
futex_wake 454/454
futex_wait 455/455
futex_requeue 456/456
statmount 457/457
listmount 458/458
lsm_get_self_attr 459/459
lsm_set_self_attr 460/460
lsm_list_modules 461/461
mseal 462/462
setxattrat 463/463
getxattrat 464/464
listxattrat 465/465
removexattrat 466/466
open_tree_attr 467/467
file_getattr 468/468
file_setattr 469/469
listns 470/470
rseq_slice_yield 471/471
)";

}  // namespace policyc
