"""What a worker may do on Linux: Landlock, seccomp, resource limits and, as root, another user."""

from __future__ import annotations

import contextlib
import ctypes
import ctypes.util
import errno
import fcntl
import glob
import importlib.util
import os
import resource
import signal
import site
import socket
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from typing import Any

import landlock
from landlock import FSAccess

from ..errors import Refusal
from . import libraries, machine

FIRST_USER_ID, USER_IDS = 20_000, 40_000  # within the 65,536 ids that a container maps
MAX_FILE_BYTES = 64 << 20
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 1, 4, 36
_CLONE_NEWNS, _CLONE_NEWUSER, _CLONE_SIGNAL = 1 << 17, 1 << 28, 0xFF
_MS_NOSUID, _MS_NODEV, _MS_REC, _MS_PRIVATE = 2, 4, 1 << 14, 1 << 18
_CAPABILITY_VERSION = 0x20080522
_ORPHAN_SIGNAL = signal.SIGUSR1  # not SIGKILL, by which the judge knows a kill by the machine
_CLONE_NAMESPACES = (_CLONE_NEWNS, *(1 << bit for bit in range(25, 31)))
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
    getgroups getrlimit getrusage times sysinfo uname getrandom
    clock_gettime clock_getres gettimeofday time nanosleep clock_nanosleep
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    recvmsg recvfrom getsockopt getsockname
"""
_CHECKOUT_MARKS = {".git", "assignment.toml", "pyproject.toml", "setup.py"}
_FIONBIO, _FIONCLEX, _FIOCLEX = 0x5421, 0x5450, 0x5451
_libc = ctypes.CDLL(None, use_errno=True)


def adopt_orphans() -> None:
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def enter_worker() -> None:
    """Ties a worker to its host, and keeps it from using up the processes of the next worker."""
    _libc.prctl(_PR_SET_PDEATHSIG, _ORPHAN_SIGNAL, 0, 0, 0)
    processes = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    lower_limit(resource.RLIMIT_NPROC, processes - min(machine.PROCESSES, processes // 2))


def limit_disk(scratch: str, size: int, files: int) -> None:
    """Makes the scratch folder a small file system in memory that only this process can see.

    Containers often allow no mount, so the fork server watches every scratch folder as well.
    """
    user, group = os.geteuid(), os.getegid()
    if _libc.unshare(_CLONE_NEWNS | _CLONE_NEWUSER if user else _CLONE_NEWNS):
        return
    with contextlib.suppress(OSError):
        if user:
            _write_own("setgroups", "deny")
            _write_own("uid_map", f"{user} {user} 1")
            _write_own("gid_map", f"{group} {group} 1")
        if not _libc.mount(None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_PRIVATE), None):
            options = f"size={size},nr_inodes={files},mode=700".encode()
            flags = ctypes.c_ulong(_MS_NOSUID | _MS_NODEV)
            _libc.mount(b"tmpfs", os.fsencode(scratch), b"tmpfs", flags, options)
    # A user's own namespace comes with every capability.
    header, none = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    if user and _libc.capset(header, none):
        raise OSError(ctypes.get_errno(), "capset failed")


def _write_own(name: str, text: str) -> None:
    with open(f"/proc/self/{name}", "wb", buffering=0) as setting:
        setting.write(text.encode())


def limit_memory(statm: int, extra: int) -> None:
    """Allows `extra` bytes more than are mapped now. `statm` is this process's file, still open."""
    mapped = int(os.pread(statm, 64, 0).split()[0]) * resource.getpagesize()
    lower_limit(resource.RLIMIT_AS, mapped + extra)


class Confinement:
    """The rules for hosts. They are worked out once in the fork server, and each host enters."""

    def __init__(self, secrets: list[str], available: Sequence[str] = ()) -> None:
        self.as_root = os.geteuid() == 0
        self.has_landlock = _has_landlock()
        self._secrets = [*map(os.path.realpath, secrets), *_installed_copies()]
        folders = [path for path in sys.path if _is_library(path)]
        packages = _packages_outside(folders, available)
        # The rest of a folder that holds such a package may be a checkout, with a solution in it.
        self.libraries = list(dict.fromkeys(folders + [os.path.dirname(p) for p in packages]))
        if not self.has_landlock:
            self._require_permissions(self._secrets)
        shared_objects = glob.glob(os.path.join(sys.base_prefix, "lib", "*.so*"))
        roots = _SYSTEM_FILES.split() + folders + packages + shared_objects
        self._roots = {*map(os.path.realpath, roots)}
        self._readable: dict[tuple[str, ...], list[str]] = {}
        self.filter = _system_call_filter()
        # Containers on one host repeat process ids, yet share each user's limit on processes.
        self._user_offset = 7919 * os.stat("/proc/self/ns/pid").st_ino
        # Python's own choice would pass over a full disk in silence, or end at the current folder.
        self.scratch_home = os.environ.get("TMPDIR", "")
        # Another user could not reach a scratch folder inside root's private TMPDIR.
        reachable = _open_to_others if self.as_root else os.path.isdir
        if not (os.path.isabs(self.scratch_home) and reachable(self.scratch_home)):
            self.scratch_home = "/tmp"

    def readable(self, forbidden: Sequence[str] = ()) -> list[str]:
        """The files and folders that a host may read: the libraries, less what is forbidden."""
        key = tuple(forbidden)
        if key not in self._readable:
            closed = self._secrets + libraries.files_of(
                forbidden, self.libraries + _package_folders()
            )
            self._readable[key] = [path for root in self._roots for path in _around(root, closed)]
        return self._readable[key]

    def enter(self, scratch: str, readable: list[str]) -> None:
        sys.path[:] = self.libraries
        with contextlib.suppress(OSError):
            _write_own("oom_score_adj", "1000")  # if memory runs out, the judge must survive
        processes = 2 * machine.PROCESSES + (0 if self.as_root else _own_threads())
        for limit, value in [
            (resource.RLIMIT_NPROC, processes),
            (resource.RLIMIT_FSIZE, MAX_FILE_BYTES),
            (resource.RLIMIT_NOFILE, machine.OPEN_FILES),
            (resource.RLIMIT_CORE, 0),
        ]:
            lower_limit(limit, value)
        if self.has_landlock:
            self._restrict_files(scratch, readable)
        if self.as_root:
            self._change_user(scratch)
        _libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
        # For when even the fork server is killed, and nobody is left to end this process.
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        self.filter.load()

    def _restrict_files(self, scratch: str, readable: list[str]) -> None:
        ctypes.set_errno(0)  # the library takes an older error for its own
        rules = landlock.Ruleset()
        for path in readable:
            with contextlib.suppress(FileNotFoundError):  # it was uninstalled meanwhile
                rules.allow(path, rules=FSAccess.READ_FILE)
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
    """Whether a folder on the path is Python's own, or one that packages were installed into."""
    homes = [sysconfig.get_path("stdlib"), os.path.dirname(os.__file__), *site.getsitepackages()]
    homes.append(site.getusersitepackages())
    if not os.path.isabs(path) or not os.path.isdir(path):
        return False
    if any(f"{path}/".startswith(f"{home}/") for home in homes):
        return True
    names = os.listdir(path) if os.access(path, os.R_OK) else []
    is_checkout = not _CHECKOUT_MARKS.isdisjoint(names)
    return not is_checkout and any(name.endswith(".dist-info") for name in names)


def _packages_outside(folders: list[str], available: Sequence[str]) -> list[str]:
    """The files of the assignment's libraries that are elsewhere, as an editable install is."""
    found: list[str] = []
    for name in {"numpy", *available} - {"grader"}:
        spec = importlib.util.find_spec(name) if name.isidentifier() else None
        if spec is None:
            continue
        own = [spec.origin] if spec.origin and spec.has_location else []
        for path in spec.submodule_search_locations or own:
            if os.path.dirname(path) not in folders or os.path.islink(path):
                found += [path, f"{path}.libs"]  # a wheel keeps its shared objects beside it
    return found


def _package_folders() -> list[str]:
    """Those of other interpreters too, where they lie within what a host may read."""
    stdlib = glob.escape(os.path.dirname(os.__file__))
    return glob.glob("/usr/lib/python3*/*-packages") + glob.glob(f"{stdlib}/*-packages")


def _installed_copies() -> list[str]:
    """Every install of this package carries the built-in reference."""
    copies = (os.path.join(folder, "grader") for folder in sys.path + _package_folders())
    return [os.path.realpath(copy) for copy in copies if os.path.isdir(f"{copy}/bundled/reference")]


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


def _import_seccomp() -> Any:
    """Left alone, it runs `ldconfig` twice, and takes a refused fork for a missing library."""
    search = ctypes.util.find_library
    ctypes.util.find_library = {"seccomp": "libseccomp.so.2"}.get  # type: ignore[assignment]
    try:
        return importlib.import_module("pyseccomp")
    except OSError as error:
        raise Refusal(f"{error}; install libseccomp2") from None
    finally:
        ctypes.util.find_library = search


def _system_call_filter() -> Any:
    seccomp = _import_seccomp()
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    for name in _SYSTEM_CALLS.split():
        rules.add_rule(seccomp.ALLOW, name)

    def equal(index: int, value: int, mask: int = 0xFFFF_FFFF) -> Any:
        return seccomp.Arg(index, seccomp.MASKED_EQ, mask, value)

    def allow_when(name: str, index: int, *values: int, mask: int = 0xFFFF_FFFF) -> None:
        for value in values:
            rules.add_rule(seccomp.ALLOW, name, equal(index, value, mask))

    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")  # libc then uses clone, which is checked
    # A child's exit signal, a limit on CPU time and a parent's death could each deliver SIGKILL.
    allow_when("clone", 0, 0, signal.SIGCHLD, mask=sum(_CLONE_NAMESPACES) | _CLONE_SIGNAL)
    limits = range(resource.RLIMIT_CPU + 1, resource.RLIMIT_RTTIME)
    allow_when("setrlimit", 0, *limits)
    for limit in limits:
        rules.add_rule(seccomp.ALLOW, "prlimit64", equal(0, 0), equal(1, limit))
    rules.add_rule(seccomp.ALLOW, "prlimit64", equal(0, 0), seccomp.Arg(2, seccomp.EQ, 0))
    rules.add_rule(seccomp.ALLOW, "prctl", equal(0, _PR_SET_PDEATHSIG), equal(1, _ORPHAN_SIGNAL))
    # Before Linux 6.2, Landlock lets O_TRUNC empty a file that is not being opened for writing.
    modes = (os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_WRONLY | os.O_TRUNC, os.O_RDWR | os.O_TRUNC)
    for name, index in (("open", 1), ("openat", 2)):
        allow_when(name, index, *modes, mask=os.O_WRONLY | os.O_RDWR | os.O_TRUNC)
    allow_when("socketpair", 1, socket.SOCK_STREAM, mask=0xF)
    allow_when("ioctl", 1, _FIONBIO, _FIONCLEX, _FIOCLEX)
    # F_SETOWN is left out: it would aim SIGIO at another process.
    descriptor_flags = (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL)
    allow_when("fcntl", 1, fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, *descriptor_flags)
    return rules
