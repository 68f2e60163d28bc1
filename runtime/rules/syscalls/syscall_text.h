// Every syscall: its name, its number on x86_64/aarch64 ("-" for none), and all its arguments.
//
// An argument is `name:type[:kind]`, `*name[:kind]` for a pointer, or `_` for a position that the
// kernel declares and never reads. The type is what the kernel reads, which may be less than it
// declares: clone's flags and readv's fd are `unsigned long`, but their upper half is ignored.
// Judging that half would let a job slip past a `deny`. test_syscall_arguments.py holds this table
// against the kernel's prototypes, and lists each such argument. The kind is one of:
//
//   a family     of constants, from constant_text.h
//   flags        flags that have no names here. In `flags=MASK`, the other bits hold a choice
//   varies       a command in another argument decides whether 32 or 64 bits are read
//
// prctl's and keyctl's later arguments go by position, because their manual pages call them
// arg2…arg5, counting from one.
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
brk 12/214 *addr
rt_sigaction 13/134 signum:i32:signal *act *oldact sigsetsize:u64
rt_sigprocmask 14/135 how:i32 *set *oldset sigsetsize:u64
rt_sigreturn 15/139
ioctl 16/29 fd:u32 request:u32:ioctl_request *argp:varies
pread64 17/67 fd:u32 *buf count:u64 offset:i64
pwrite64 18/68 fd:u32 *buf count:u64 offset:i64
readv 19/65 fd:u32 *iov iovcnt:u32
writev 20/66 fd:u32 *iov iovcnt:u32
access 21/- *pathname mode:i32:access_mode
pipe 22/- *pipefd
select 23/- nfds:i32 *readfds *writefds *exceptfds *timeout
sched_yield 24/124
mremap 25/216 *old_address old_size:u64 new_size:u64 flags:u64:remap_flag *new_address
msync 26/227 *addr length:u64 flags:i32:flags
mincore 27/232 *addr length:u64 *vec
madvise 28/233 *addr length:u64 advice:i32:memory_advice
shmget 29/194 key:i32 size:u64 shmflg:i32:flags
shmat 30/196 shmid:i32 *shmaddr shmflg:i32:flags
shmctl 31/195 shmid:i32 cmd:i32 *buf
dup 32/23 oldfd:u32
dup2 33/- oldfd:u32 newfd:u32
pause 34/-
nanosleep 35/101 *req *rem
getitimer 36/102 which:i32 *curr_value
alarm 37/- seconds:u32
setitimer 38/103 which:i32 *new_value *old_value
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
wait4 61/260 pid:i32 *wstatus options:i32:flags *rusage
kill 62/129 pid:i32 sig:i32:signal
uname 63/160 *buf
semget 64/190 key:i32 nsems:i32 semflg:i32:flags
semop 65/193 semid:i32 *sops nsops:u32
semctl 66/191 semid:i32 semnum:i32 cmd:i32 arg:u64:varies
shmdt 67/197 *shmaddr
msgget 68/186 key:i32 msgflg:i32:flags
msgsnd 69/189 msqid:i32 *msgp msgsz:u64 msgflg:i32:flags
msgrcv 70/188 msqid:i32 *msgp msgsz:u64 msgtyp:i64 msgflg:i32:flags
msgctl 71/187 msqid:i32 cmd:i32 *buf
fcntl 72/25 fd:u32 cmd:u32:fcntl_command arg:u64:varies
flock 73/32 fd:u32 operation:u32:lock_operation
fsync 74/82 fd:u32
fdatasync 75/83 fd:u32
truncate 76/45 *path length:i64
ftruncate 77/46 fd:u32 length:i64
getdents 78/- fd:u32 *dirp count:u32
getcwd 79/17 *buf size:u64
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
gettimeofday 96/169 *tv *tz
getrlimit 97/163 resource:u32:resource *rlim
getrusage 98/165 who:i32 *usage
sysinfo 99/179 *info
times 100/153 *buf
ptrace 101/117 request:i64:ptrace_request pid:i32 *addr:varies *data:varies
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
getgroups 115/158 size:i32 *list
setgroups 116/159 size:i32 *list
setresuid 117/147 ruid:u32 euid:u32 suid:u32
getresuid 118/148 *ruid *euid *suid
setresgid 119/149 rgid:u32 egid:u32 sgid:u32
getresgid 120/150 *rgid *egid *sgid
getpgid 121/155 pid:i32
setfsuid 122/151 fsuid:u32
setfsgid 123/152 fsgid:u32
getsid 124/156 pid:i32
capget 125/90 *hdrp *datap
capset 126/91 *hdrp *datap
rt_sigpending 127/136 *set sigsetsize:u64
rt_sigtimedwait 128/137 *set *info *timeout sigsetsize:u64
rt_sigqueueinfo 129/138 tgid:i32 sig:i32:signal *info
rt_sigsuspend 130/133 *mask sigsetsize:u64
sigaltstack 131/132 *ss *old_ss
utime 132/- *filename *times
mknod 133/- *pathname mode:u16:file_mode dev:u32
personality 135/92 persona:u32:personality
ustat 136/- dev:u32 *ubuf
statfs 137/43 *path *buf
fstatfs 138/44 fd:u32 *buf
sysfs 139/- option:i32 arg1:u64:varies arg2:u64
getpriority 140/141 which:i32:priority_target who:i32
setpriority 141/140 which:i32:priority_target who:i32 prio:i32
sched_setparam 142/118 pid:i32 *param
sched_getparam 143/121 pid:i32 *param
sched_setscheduler 144/119 pid:i32 policy:i32:scheduling_policy *param
sched_getscheduler 145/120 pid:i32
sched_get_priority_max 146/125 policy:i32:scheduling_policy
sched_get_priority_min 147/126 policy:i32:scheduling_policy
sched_rr_get_interval 148/127 pid:i32 *tp
mlock 149/228 *addr len:u64
munlock 150/229 *addr len:u64
mlockall 151/230 flags:i32:flags
munlockall 152/231
vhangup 153/58
modify_ldt 154/- func:i32 *ptr bytecount:u64
pivot_root 155/41 *new_root *put_old
prctl 157/167 option:i32:prctl_option arg1:u64:varies arg2:u64:varies arg3:u64:varies
    arg4:u64:varies
arch_prctl 158/- code:i32:arch_prctl_code addr:u64:varies
adjtimex 159/171 *buf
setrlimit 160/164 resource:u32:resource *rlim
chroot 161/51 *path
sync 162/81
acct 163/89 *filename
settimeofday 164/170 *tv *tz
mount 165/40 *source *target *filesystemtype mountflags:u32:mount_flag *data
umount2 166/39 *target flags:i32:flags
swapon 167/224 *path swapflags:i32:flags
swapoff 168/225 *path
reboot 169/142 magic:i32 magic2:i32 cmd:u32 *arg
sethostname 170/161 *name len:i32
setdomainname 171/162 *name len:i32
iopl 172/- level:u32
ioperm 173/- from:u64 num:u64 turn_on:i32
init_module 175/105 *module_image len:u64 *param_values
delete_module 176/106 *name flags:u32:flags
quotactl 179/60 cmd:u32 *special id:u32 *addr
gettid 186/178
readahead 187/213 fd:i32 offset:i64 count:u64
setxattr 188/5 *path *name *value size:u64 flags:i32:flags
lsetxattr 189/6 *path *name *value size:u64 flags:i32:flags
fsetxattr 190/7 fd:i32 *name *value size:u64 flags:i32:flags
getxattr 191/8 *path *name *value size:u64
lgetxattr 192/9 *path *name *value size:u64
fgetxattr 193/10 fd:i32 *name *value size:u64
listxattr 194/11 *path *list size:u64
llistxattr 195/12 *path *list size:u64
flistxattr 196/13 fd:i32 *list size:u64
removexattr 197/14 *path *name
lremovexattr 198/15 *path *name
fremovexattr 199/16 fd:i32 *name
tkill 200/130 tid:i32 sig:i32:signal
time 201/- *tloc
futex 202/98 *uaddr futex_op:i32:futex_operation val:u32 *timeout:varies *uaddr2 val3:u32
sched_setaffinity 203/122 pid:i32 cpusetsize:u32 *mask
sched_getaffinity 204/123 pid:i32 cpusetsize:u32 *mask
set_thread_area 205/- *u_info
io_setup 206/0 nr_events:u32 *ctx_idp
io_destroy 207/1 ctx_id:u64
io_getevents 208/4 ctx_id:u64 min_nr:i64 nr:i64 *events *timeout
io_submit 209/2 ctx_id:u64 nr:i64 *iocbpp
io_cancel 210/3 ctx_id:u64 *iocb *result
get_thread_area 211/- *u_info
lookup_dcookie 212/18 cookie:u64 *buffer len:u64
epoll_create 213/- size:i32
epoll_ctl_old 214/-
epoll_wait_old 215/-
remap_file_pages 216/234 *addr size:u64 prot:u64:protection pgoff:u64 flags:u32:mapping_flag
getdents64 217/61 fd:u32 *dirp count:u32
set_tid_address 218/96 *tidptr
restart_syscall 219/128
semtimedop 220/192 semid:i32 *sops nsops:u32 *timeout
fadvise64 221/223 fd:i32 offset:i64 len:i64 advice:i32
timer_create 222/107 clockid:i32:clock *sevp *timerid
timer_settime 223/110 timerid:i32 flags:i32:flags *new_value *old_value
timer_gettime 224/108 timerid:i32 *curr_value
timer_getoverrun 225/109 timerid:i32
timer_delete 226/111 timerid:i32
clock_settime 227/112 clockid:i32:clock *tp
clock_gettime 228/113 clockid:i32:clock *tp
clock_getres 229/114 clockid:i32:clock *res
clock_nanosleep 230/115 clockid:i32:clock flags:i32:flags *request *remain
exit_group 231/94 status:i32
epoll_wait 232/- epfd:i32 *events maxevents:i32 timeout:i32
epoll_ctl 233/21 epfd:i32 op:i32:epoll_operation fd:i32 *event
tgkill 234/131 tgid:i32 tid:i32 sig:i32:signal
utimes 235/- *filename *times
mbind 237/235 *addr len:u64 mode:i32:flags=0xe000 *nodemask maxnode:u64 flags:u32:flags
set_mempolicy 238/237 mode:i32:flags=0xe000 *nodemask maxnode:u64
get_mempolicy 239/236 *mode *nodemask maxnode:u64 *addr flags:u64:flags
mq_open 240/180 *name oflag:i32:open_flag mode:u16:file_mode *attr
mq_unlink 241/181 *name
mq_timedsend 242/182 mqdes:i32 *msg_ptr msg_len:u64 msg_prio:u32 *abs_timeout
mq_timedreceive 243/183 mqdes:i32 *msg_ptr msg_len:u64 *msg_prio *abs_timeout
mq_notify 244/184 mqdes:i32 *sevp
mq_getsetattr 245/185 mqdes:i32 *newattr *oldattr
kexec_load 246/104 entry:u64 nr_segments:u64 *segments flags:u64:flags
waitid 247/95 idtype:i32 id:i32 *infop options:i32:flags *rusage
add_key 248/217 *type *description *payload plen:u64 keyring:i32
request_key 249/218 *type *description *callout_info dest_keyring:i32
keyctl 250/219 operation:i32:keyctl_operation arg1:u64:varies arg2:u64:varies arg3:u64:varies
    arg4:u64:varies
ioprio_set 251/30 which:i32 who:i32 ioprio:u16
ioprio_get 252/31 which:i32 who:i32
inotify_init 253/-
inotify_add_watch 254/27 fd:i32 *pathname mask:u32:flags
inotify_rm_watch 255/28 fd:i32 wd:i32
migrate_pages 256/238 pid:i32 maxnode:u64 *old_nodes *new_nodes
openat 257/56 dirfd:i32:folder_descriptor *pathname flags:i32:open_flag mode:u16:file_mode
mkdirat 258/34 dirfd:i32:folder_descriptor *pathname mode:u16:file_mode
mknodat 259/33 dirfd:i32:folder_descriptor *pathname mode:u16:file_mode dev:u32
fchownat 260/54 dirfd:i32:folder_descriptor *pathname owner:u32 group:u32 flags:i32:at_flag
futimesat 261/- dirfd:i32:folder_descriptor *pathname *times
newfstatat 262/79 dirfd:i32:folder_descriptor *pathname *statbuf flags:i32:at_flag
unlinkat 263/35 dirfd:i32:folder_descriptor *pathname flags:i32:at_flag
renameat 264/38 olddirfd:i32:folder_descriptor *oldpath newdirfd:i32:folder_descriptor *newpath
linkat 265/37 olddirfd:i32:folder_descriptor *oldpath newdirfd:i32:folder_descriptor *newpath
    flags:i32:at_flag
symlinkat 266/36 *target newdirfd:i32:folder_descriptor *linkpath
readlinkat 267/78 dirfd:i32:folder_descriptor *pathname *buf bufsiz:i32
fchmodat 268/53 dirfd:i32:folder_descriptor *pathname mode:u16:file_mode
faccessat 269/48 dirfd:i32:folder_descriptor *pathname mode:i32:access_mode
pselect6 270/72 nfds:i32 *readfds *writefds *exceptfds *timeout *sigmask
ppoll 271/73 *fds nfds:u32 *tmo_p *sigmask sigsetsize:u64
unshare 272/97 flags:u64:clone_flag
set_robust_list 273/99 *head len:u64
get_robust_list 274/100 pid:i32 *head_ptr *len_ptr
splice 275/76 fd_in:i32 *off_in fd_out:i32 *off_out len:u64 flags:u32:flags
tee 276/77 fd_in:i32 fd_out:i32 len:u64 flags:u32:flags
sync_file_range 277/84 fd:i32 offset:i64 nbytes:i64 flags:u32:flags
vmsplice 278/75 fd:i32 *iov nr_segs:u32 flags:u32:flags
move_pages 279/239 pid:i32 count:u64 *pages *nodes *status flags:i32:flags
utimensat 280/88 dirfd:i32:folder_descriptor *pathname *times flags:i32:at_flag
epoll_pwait 281/22 epfd:i32 *events maxevents:i32 timeout:i32 *sigmask sigsetsize:u64
signalfd 282/- fd:i32 *mask sizemask:u64
timerfd_create 283/85 clockid:i32:clock flags:i32:flags
eventfd 284/- initval:u32
fallocate 285/47 fd:i32 mode:i32:flags offset:i64 len:i64
timerfd_settime 286/86 fd:i32 flags:i32:flags *new_value *old_value
timerfd_gettime 287/87 fd:i32 *curr_value
accept4 288/242 sockfd:i32 *addr *addrlen flags:i32:socket_type
signalfd4 289/74 fd:i32 *mask sizemask:u64 flags:i32:flags
eventfd2 290/19 initval:u32 flags:i32:flags
epoll_create1 291/20 flags:i32:flags
dup3 292/24 oldfd:u32 newfd:u32 flags:i32:open_flag
pipe2 293/59 *pipefd flags:i32:open_flag
inotify_init1 294/26 flags:i32:flags
preadv 295/69 fd:u32 *iov iovcnt:u32 offset:i64 _
pwritev 296/70 fd:u32 *iov iovcnt:u32 offset:i64 _
rt_tgsigqueueinfo 297/240 tgid:i32 tid:i32 sig:i32:signal *info
perf_event_open 298/241 *attr pid:i32 cpu:i32 group_fd:i32 flags:u64:flags
recvmmsg 299/243 sockfd:i32 *msgvec vlen:u32 flags:u32:message_flag *timeout
fanotify_init 300/262 flags:u32:flags event_f_flags:u32:open_flag
fanotify_mark 301/263 fanotify_fd:i32 flags:u32:flags mask:u64:flags dirfd:i32:folder_descriptor
    *pathname
prlimit64 302/261 pid:i32 resource:u32:resource *new_limit *old_limit
name_to_handle_at 303/264 dirfd:i32:folder_descriptor *pathname *handle *mount_id flags:i32:at_flag
open_by_handle_at 304/265 mount_fd:i32 *handle flags:i32:open_flag
clock_adjtime 305/266 clockid:i32:clock *buf
syncfs 306/267 fd:i32
sendmmsg 307/269 sockfd:i32 *msgvec vlen:u32 flags:u32:message_flag
setns 308/268 fd:i32 nstype:i32:clone_flag
getcpu 309/168 *cpu *node *tcache
process_vm_readv 310/270 pid:i32 *local_iov liovcnt:u32 *remote_iov riovcnt:u64 flags:u64:flags
process_vm_writev 311/271 pid:i32 *local_iov liovcnt:u32 *remote_iov riovcnt:u64 flags:u64:flags
kcmp 312/272 pid1:i32 pid2:i32 type:i32 idx1:u32 idx2:u64:varies
finit_module 313/273 fd:i32 *param_values flags:i32:flags
sched_setattr 314/274 pid:i32 *attr flags:u32:flags
sched_getattr 315/275 pid:i32 *attr size:u32 flags:u32:flags
renameat2 316/276 olddirfd:i32:folder_descriptor *oldpath newdirfd:i32:folder_descriptor *newpath
    flags:u32:rename_flag
seccomp 317/277 operation:u32:seccomp_operation flags:u32:seccomp_flag *args
getrandom 318/278 *buf buflen:u64 flags:u32:random_flag
memfd_create 319/279 *name flags:u32:memfd_flag
kexec_file_load 320/294 kernel_fd:i32 initrd_fd:i32 cmdline_len:u64 *cmdline flags:u64:flags
bpf 321/280 cmd:i32:bpf_command *attr size:u32
execveat 322/281 dirfd:i32:folder_descriptor *pathname *argv *envp flags:i32:at_flag
userfaultfd 323/282 flags:i32:flags
membarrier 324/283 cmd:i32 flags:u32:flags cpu_id:i32
mlock2 325/284 *addr len:u64 flags:i32:flags
copy_file_range 326/285 fd_in:i32 *off_in fd_out:i32 *off_out len:u64 flags:u32:flags
preadv2 327/286 fd:u32 *iov iovcnt:u32 offset:i64 _ flags:i32:flags
pwritev2 328/287 fd:u32 *iov iovcnt:u32 offset:i64 _ flags:i32:flags
pkey_mprotect 329/288 *addr len:u64 prot:u64:protection pkey:i32
pkey_alloc 330/289 flags:u64:flags access_rights:u64:flags
pkey_free 331/290 pkey:i32
statx 332/291 dirfd:i32:folder_descriptor *pathname flags:u32:at_flag mask:u32:flags *statxbuf
io_pgetevents 333/292 ctx_id:u64 min_nr:i64 nr:i64 *events *timeout *usig
rseq 334/293 *rseq rseq_len:u32 flags:i32:flags sig:u32
uretprobe 335/-
uprobe 336/-
pidfd_send_signal 424/424 pidfd:i32 sig:i32:signal *info flags:u32:flags
io_uring_setup 425/425 entries:u32 *p
io_uring_enter 426/426 fd:u32 to_submit:u32 min_complete:u32 flags:u32:flags *arg argsz:u64
io_uring_register 427/427 fd:u32 opcode:u32:flags=0x80000000 *arg nr_args:u32
open_tree 428/428 dirfd:i32:folder_descriptor *path flags:u32:flags
move_mount 429/429 from_dirfd:i32:folder_descriptor *from_path to_dirfd:i32:folder_descriptor
    *to_path flags:u32:flags
fsopen 430/430 *fsname flags:u32:flags
fsconfig 431/431 fd:i32 cmd:u32 *key *value aux:i32
fsmount 432/432 fsfd:i32 flags:u32:flags attr_flags:u32:flags
fspick 433/433 dirfd:i32:folder_descriptor *path flags:u32:flags
pidfd_open 434/434 pid:i32 flags:u32:flags
clone3 435/435 *cl_args size:u64
close_range 436/436 first:u32 last:u32 flags:u32:flags
openat2 437/437 dirfd:i32:folder_descriptor *pathname *how size:u64
pidfd_getfd 438/438 pidfd:i32 targetfd:i32 flags:u32:flags
faccessat2 439/439 dirfd:i32:folder_descriptor *pathname mode:i32:access_mode flags:i32:at_flag
process_madvise 440/440 pidfd:i32 *iovec vlen:u32 advice:i32:memory_advice flags:u32:flags
epoll_pwait2 441/441 epfd:i32 *events maxevents:i32 *timeout *sigmask sigsetsize:u64
mount_setattr 442/442 dirfd:i32:folder_descriptor *pathname flags:u32:at_flag *attr size:u64
quotactl_fd 443/443 fd:u32 cmd:u32 id:u32 *addr
landlock_create_ruleset 444/444 *attr size:u64 flags:u32:flags
landlock_add_rule 445/445 ruleset_fd:i32 rule_type:u32 *rule_attr flags:u32:flags
landlock_restrict_self 446/446 ruleset_fd:i32 flags:u32:flags
memfd_secret 447/447 flags:u32:flags
process_mrelease 448/448 pidfd:i32 flags:u32:flags
futex_waitv 449/449 *waiters nr_futexes:u32 flags:u32:flags *timeout clockid:i32:clock
set_mempolicy_home_node 450/450 *addr len:u64 home_node:u64 flags:u64:flags
cachestat 451/451 fd:u32 *cstat_range *cstat flags:u32:flags
fchmodat2 452/452 dirfd:i32:folder_descriptor *pathname mode:u16:file_mode flags:u32:at_flag
map_shadow_stack 453/453 *addr size:u64 flags:u32:flags
futex_wake 454/454 *uaddr mask:u64:flags nr:i32 flags:u32:flags=0xfffffffc
futex_wait 455/455 *uaddr val:u64 mask:u64:flags flags:u32:flags=0xfffffffc *timeout
    clockid:i32:clock
futex_requeue 456/456 *waiters flags:u32:flags nr_wake:i32 nr_requeue:i32
statmount 457/457 *req *smbuf bufsize:u64 flags:u32:flags
listmount 458/458 *req *mnt_ids nr_mnt_ids:u64 flags:u32:flags
lsm_get_self_attr 459/459 attr:u32 *ctx *size flags:u32:flags
lsm_set_self_attr 460/460 attr:u32 *ctx size:u32 flags:u32:flags
lsm_list_modules 461/461 *ids *size flags:u32:flags
mseal 462/462 *addr len:u64 flags:u64:flags
setxattrat 463/463 dirfd:i32:folder_descriptor *path at_flags:u32:at_flag *name *args size:u64
getxattrat 464/464 dirfd:i32:folder_descriptor *path at_flags:u32:at_flag *name *args size:u64
listxattrat 465/465 dirfd:i32:folder_descriptor *path at_flags:u32:at_flag *list size:u64
removexattrat 466/466 dirfd:i32:folder_descriptor *path at_flags:u32:at_flag *name
open_tree_attr 467/467 dirfd:i32:folder_descriptor *path flags:u32:flags *attr size:u64
file_getattr 468/468 dirfd:i32:folder_descriptor *path *attr size:u64 at_flags:u32:at_flag
file_setattr 469/469 dirfd:i32:folder_descriptor *path *attr size:u64 at_flags:u32:at_flag
listns 470/470 *req *ns_ids nr_ns_ids:u64 flags:u32:flags
rseq_slice_yield 471/471
)";

}  // namespace policyc
