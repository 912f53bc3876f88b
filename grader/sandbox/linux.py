"""What a worker may do on Linux: Landlock, seccomp, resource limits and, as root, another user."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import glob
import os
import resource
import signal
import site
import socket
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence

import landlock
import pyseccomp as seccomp
from landlock import FSAccess

from ..errors import Refusal

FIRST_USER_ID, USER_IDS = 20_000, 40_000  # within the 65,536 ids that a container maps
MAX_PROCESSES = 48
MAX_FILE_BYTES = 64 << 20
IMPORT_HEADROOM_BYTES = 768 << 20  # SciPy and pandas map far more than they touch
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 1, 4, 36
_CLONE_NAMESPACES = (1 << 17, *(1 << bit for bit in range(25, 31)))
_SYSTEM_FILES = (
    "/lib /lib64 /usr/lib /usr/lib64 /usr/share/zoneinfo /etc/ld.so.cache /etc/localtime "
    "/dev/urandom /dev/zero /proc/cpuinfo /sys/devices/system/cpu"
)
# Everything else fails with EPERM: sockets, signals to others, exec, chmod, chown, utime, ptrace,
# leaving the process group, shared memory, and whatever a newer kernel adds.
_SYSTEM_CALLS = """
    read readv pread64 write writev pwrite64 lseek close close_range dup dup2 dup3 pipe pipe2
    creat stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2
    getdents getdents64 getcwd chdir fchdir readlink readlinkat mkdir mkdirat rmdir unlink unlinkat
    rename renameat renameat2 symlink symlinkat ftruncate fsync fdatasync umask sendfile fadvise64
    mmap munmap mremap mprotect madvise brk mbind get_mempolicy membarrier
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait sigaltstack pause alarm
    setitimer getitimer restart_syscall
    fork vfork wait4 waitid exit exit_group futex set_robust_list set_tid_address rseq arch_prctl
    sched_yield sched_getaffinity getcpu getpid getppid gettid getpgrp getuid geteuid getgid getegid
    getgroups getrlimit setrlimit getrusage times sysinfo uname getrandom
    clock_gettime clock_getres gettimeofday time nanosleep clock_nanosleep
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    recvmsg recvfrom getsockopt getsockname
"""
_FIONBIO, _FIONCLEX, _FIOCLEX = 0x5421, 0x5450, 0x5451
_libc = ctypes.CDLL(None)


def adopt_orphans() -> None:
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    """For when even the spawner is killed, and nobody is left to end a worker."""
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def leave_room_for_host() -> None:
    """So that a check that forks without end cannot keep the next check from starting."""
    lower_limit(
        resource.RLIMIT_NPROC, resource.getrlimit(resource.RLIMIT_NPROC)[1] - MAX_PROCESSES // 2
    )


def limit_memory(statm: int, extra: int) -> None:
    """Allows `extra` bytes more than are mapped now. `statm` is this process's file, still open."""
    mapped = int(os.pread(statm, 64, 0).split()[0]) * resource.getpagesize()
    lower_limit(resource.RLIMIT_AS, mapped + extra)


class Confinement:
    """Worked out once in the spawner, and entered by each worker."""

    def __init__(self, secrets: list[str]) -> None:
        self.as_root = os.geteuid() == 0
        self.has_landlock = _has_landlock()
        secrets = [os.path.realpath(path) for path in secrets]
        secrets += _installed_copies()
        self.libraries = [path for path in sys.path if _is_library(path)]
        if not self.has_landlock:
            self._require_permissions(secrets)
        shared_objects = glob.glob(os.path.join(sys.base_prefix, "lib", "*.so*"))
        roots = {*map(os.path.realpath, _SYSTEM_FILES.split() + self.libraries + shared_objects)}
        self.readable = [path for root in roots for path in _around(root, secrets)]
        self.filter = _system_call_filter()
        # Containers on one host repeat process ids, yet share each user's limit on processes.
        self._user_offset = 7919 * os.stat("/proc/self/ns/pid").st_ino
        # Another user could not reach a scratch folder inside root's private TMPDIR.
        temporary = tempfile.gettempdir()
        self.scratch_home = "/tmp" if self.as_root and not _open_to_others(temporary) else temporary

    def enter(self, scratch: str) -> None:
        sys.path[:] = self.libraries
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as preference:
            preference.write("1000")  # if memory runs out, the judge must be the one to survive
        processes = MAX_PROCESSES + (0 if self.as_root else _own_threads())
        for limit, value in [
            (resource.RLIMIT_NPROC, processes),
            (resource.RLIMIT_FSIZE, MAX_FILE_BYTES),
            (resource.RLIMIT_NOFILE, 256),
            (resource.RLIMIT_CORE, 0),
        ]:
            lower_limit(limit, value)
        if self.has_landlock:
            self._restrict_files(scratch)
        if self.as_root:
            self._change_user(scratch)
        _libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
        die_with_parent()
        self.filter.load()

    def _restrict_files(self, scratch: str) -> None:
        rules = landlock.Ruleset()
        rules.allow(*self.readable, rules=FSAccess.READ_FILE)
        # Imports list these folders. That shows the names in them and nothing more.
        rules.allow(*self.libraries, rules=FSAccess.READ_DIR)
        rules.allow(os.devnull, rules=FSAccess.READ_FILE | FSAccess.WRITE_FILE)
        rules.allow(scratch, rules=FSAccess.all() & ~FSAccess.EXECUTE)
        rules.apply()

    def _change_user(self, scratch: str) -> None:
        # An interpreter under a private home stays reachable through folders opened beforehand.
        closed = [p for p in self.libraries if os.path.realpath(p) != p or not _open_to_others(p)]
        detours = {path: f"/proc/self/fd/{os.open(path, os.O_PATH)}" for path in closed}
        if detours:
            _reroute_imports(detours)
        user = FIRST_USER_ID + (self._user_offset + os.getpid()) % USER_IDS
        os.chown(scratch, user, user)
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(user, user, user)

    def _require_permissions(self, secrets: list[str]) -> None:
        exposed = next((path for path in secrets if _open_to_others(path, self.libraries)), None)
        if exposed or not self.as_root:
            lacking = f"every user can read {exposed}" if self.as_root else "you are not root"
            raise Refusal(f"this kernel has no Landlock, and {lacking}")


def lower_limit(limit: int, value: int) -> None:
    _, ceiling = resource.getrlimit(limit)
    value = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
    resource.setrlimit(limit, (value, value))


def _has_landlock() -> bool:
    try:
        return landlock.landlock_abi_version() > 0
    except (landlock.LandlockError, ValueError):  # ValueError: it could not parse the release name
        return False


def _is_library(path: str) -> bool:
    """Leaves out the current folder, PYTHONPATH and editable checkouts."""
    homes = [sysconfig.get_path("stdlib"), os.path.dirname(os.__file__), *site.getsitepackages()]
    homes.append(site.getusersitepackages())
    return os.path.isdir(path) and any(f"{path}/".startswith(f"{home}/") for home in homes)


def _installed_copies() -> list[str]:
    """Every install of this package carries the built-in reference."""
    folders = [
        *sys.path,
        "/usr/lib/python3*/*-packages",
        f"{os.path.dirname(os.__file__)}/*-packages",
    ]
    copies = (
        copy for folder in folders for copy in glob.glob(f"{folder}/grader/bundled/reference")
    )
    return [os.path.realpath(f"{copy}/../..") for copy in copies]


def _around(path: str, secrets: list[str]) -> Iterator[str]:
    """Covers `path` but not the secrets in it. Landlock has no rule that denies."""
    if path in secrets or not os.path.exists(path):
        return
    inside = [secret for secret in secrets if secret.startswith(path + os.sep)]
    if not inside:
        yield path
        return
    for entry in os.scandir(path):
        if not entry.is_symlink():
            yield from _around(entry.path, inside)


def _open_to_others(path: str, footholds: Sequence[str] = ()) -> bool:
    """From an opened foothold, `..` leads to its surroundings whatever lies above them."""
    if not os.path.exists(path):
        return False
    path = os.path.realpath(path)
    if not os.stat(path).st_mode & 0o005:
        return False
    while path != os.sep:
        path = os.path.dirname(path)
        if not os.stat(path).st_mode & 0o001:
            return False
        if any(os.path.realpath(foothold).startswith(path + os.sep) for foothold in footholds):
            break
    return True


def _reroute_imports(detours: dict[str, str]) -> None:
    def rerouted(path: str) -> str:
        start = max(
            (old for old in detours if f"{path}/".startswith(f"{old}/")), key=len, default=""
        )
        return detours[start] + path[len(start) :] if start else path

    sys.path[:] = map(rerouted, sys.path)
    for module in list(sys.modules.values()):
        folders = getattr(module, "__dict__", {}).get("__path__")
        if isinstance(folders, list):
            folders[:] = map(rerouted, folders)


def _own_threads() -> int:
    """The limit on processes counts all that the user already runs."""
    count = 0
    for entry in os.scandir("/proc"):
        with contextlib.suppress(OSError):
            if entry.name.isdigit() and entry.stat().st_uid == os.getuid():
                count += os.stat(f"{entry.path}/task").st_nlink - 2
    return 2 * count + 256  # room for whatever else the user starts meanwhile


def _system_call_filter() -> seccomp.SyscallFilter:
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    for name in _SYSTEM_CALLS.split():
        rules.add_rule(seccomp.ALLOW, name)

    def allow_when(name: str, index: int, *values: int, mask: int = 0xFFFF_FFFF) -> None:
        for value in values:
            rules.add_rule(seccomp.ALLOW, name, seccomp.Arg(index, seccomp.MASKED_EQ, mask, value))

    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")  # libc then uses clone, which is checked
    allow_when("clone", 0, 0, mask=sum(_CLONE_NAMESPACES))
    # Before Linux 6.2, Landlock lets O_TRUNC empty a file that is not being opened for writing.
    modes = (os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_WRONLY | os.O_TRUNC, os.O_RDWR | os.O_TRUNC)
    for name, index in (("open", 1), ("openat", 2)):
        allow_when(name, index, *modes, mask=os.O_WRONLY | os.O_RDWR | os.O_TRUNC)
    allow_when("prctl", 0, _PR_SET_PDEATHSIG)
    allow_when("prlimit64", 0, 0)
    allow_when("socketpair", 1, socket.SOCK_STREAM, mask=0xF)
    allow_when("ioctl", 1, _FIONBIO, _FIONCLEX, _FIOCLEX)
    # F_SETOWN is left out: it would aim SIGIO at another process.
    descriptor_flags = (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL)
    allow_when("fcntl", 1, fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, *descriptor_flags)
    return rules
