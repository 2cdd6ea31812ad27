"""All that differs between processors: the registers, and the numbers of the system calls."""

import os


class Processor:
    """How one architecture makes a system call. Registers are given by their place in `user_regs_struct`."""

    def __init__(
        self,
        *,
        column: int,
        audit_arch: int,
        register_count: int,
        arguments: tuple[int, ...],
        result: int,
        number: int,
        number_to_repeat: int,
        number_register_set: int | None,
        counter: int,
        instruction_size: int,
        stat_size: int,
        stat_mode_offset: int,
        stat_links_offset: int,
    ) -> None:
        self.numbers = {name: row[column] for name, row in _NUMBERS.items() if row[column] != _ABSENT}
        self.audit_arch = audit_arch  # how seccomp names it
        self.register_count = register_count
        self.arguments = arguments
        self.result = result
        self.number = number  # of the call under way
        self.number_to_repeat = number_to_repeat  # where the instruction takes the number from
        self.number_register_set = number_register_set  # if a call's number is changed apart from the rest
        self.counter = counter
        self.instruction_size = instruction_size
        self.stat_size = stat_size
        self.stat_mode_offset = stat_mode_offset
        self.stat_links_offset = stat_links_offset


_ABSENT = -1
LAST_KNOWN_CALL = 462  # mseal, Linux 6.10. Later calls are refused, and programs fall back to older ones.
# fmt: off
_NUMBERS = {  # x86-64, aarch64
    # Reading files
    "open": (2, _ABSENT), "creat": (85, _ABSENT), "openat": (257, 56), "openat2": (437, 437),
    "stat": (4, _ABSENT), "lstat": (6, _ABSENT), "newfstatat": (262, 79), "statx": (332, 291),
    "access": (21, _ABSENT), "faccessat": (269, 48), "faccessat2": (439, 439), "statfs": (137, 43),
    "readlink": (89, _ABSENT), "readlinkat": (267, 78), "getdents": (78, _ABSENT), "getdents64": (217, 61),
    "getxattr": (191, 8), "lgetxattr": (192, 9), "listxattr": (194, 11), "llistxattr": (195, 12),
    "chdir": (80, 49), "getcwd": (79, 17), "inotify_add_watch": (254, 27),
    "execve": (59, 221), "execveat": (322, 281),
    # Changing files
    "truncate": (76, 45), "chmod": (90, _ABSENT), "fchmod": (91, 52), "fchmodat": (268, 53),
    "fchmodat2": (452, 452), "chown": (92, _ABSENT), "lchown": (94, _ABSENT), "fchown": (93, 55),
    "fchownat": (260, 54), "utime": (132, _ABSENT), "utimes": (235, _ABSENT), "futimesat": (261, _ABSENT),
    "utimensat": (280, 88), "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    # Changing folders
    "mkdir": (83, _ABSENT), "mkdirat": (258, 34), "mknod": (133, _ABSENT), "mknodat": (259, 33),
    "symlink": (88, _ABSENT), "symlinkat": (266, 36), "link": (86, _ABSENT), "linkat": (265, 37),
    "unlink": (87, _ABSENT), "rmdir": (84, _ABSENT), "unlinkat": (263, 35),
    "rename": (82, _ABSENT), "renameat": (264, 38), "renameat2": (316, 276),
    # Sockets
    "socket": (41, 198), "bind": (49, 200), "connect": (42, 203), "setsockopt": (54, 208),
    "sendto": (44, 206), "sendmsg": (46, 211), "sendmmsg": (307, 269),
    # Other processes
    "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131), "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240), "pidfd_open": (434, 434), "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271), "ptrace": (101, 117),
    # Refused, wholly or for some arguments
    "io_uring_setup": (425, 425), "name_to_handle_at": (303, 264), "open_by_handle_at": (304, 265),
    "fanotify_init": (300, 262), "uselib": (134, _ABSENT), "mount": (165, 40), "umount2": (166, 39),
    "pivot_root": (155, 41), "chroot": (161, 51), "open_tree": (428, 428), "move_mount": (429, 429),
    "fsopen": (430, 430), "fspick": (433, 433), "mount_setattr": (442, 442), "setns": (308, 268),
    "acct": (163, 89), "swapon": (167, 224), "quotactl": (179, 60), "quotactl_fd": (443, 443),
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219),
    "unshare": (272, 97), "clone": (56, 220), "clone3": (435, 435), "seccomp": (317, 277),
    "ioctl": (16, 29), "prctl": (157, 167),
    # Made by the tracer in a command's name
    "mmap": (9, 222), "lseek": (8, 62),
}
# fmt: on

PROCESSORS = {
    "x86_64": Processor(
        column=0,
        audit_arch=0xC000003E,
        register_count=27,
        arguments=(14, 13, 12, 7, 9, 8),  # rdi, rsi, rdx, r10, r8, r9
        result=10,  # rax
        number=15,  # orig_rax
        number_to_repeat=10,
        number_register_set=None,
        counter=16,  # rip
        instruction_size=2,
        stat_size=144,
        stat_mode_offset=24,
        stat_links_offset=16,
    ),
    "aarch64": Processor(  # untried: only the self-test vouches for it
        column=1,
        audit_arch=0xC00000B7,
        register_count=34,
        arguments=(0, 1, 2, 3, 4, 5),
        result=0,
        number=8,
        number_to_repeat=8,
        number_register_set=0x404,  # NT_ARM_SYSTEM_CALL
        counter=32,
        instruction_size=4,
        stat_size=128,
        stat_mode_offset=16,
        stat_links_offset=20,
    ),
}


def this_processor() -> Processor:
    if (machine := os.uname().machine) not in PROCESSORS:
        raise OSError(0, f"the tracer does not know {machine} processors")
    return PROCESSORS[machine]
