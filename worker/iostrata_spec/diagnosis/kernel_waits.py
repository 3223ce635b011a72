"""Names what a blocked thread waits for, from the functions on its kernel stack.

/proc leaves the scheduler's functions out, and with them those that sleep on a lock. So a thread that waits for a
file's lock can seem to be in the filesystem's write function itself.
"""

import re
from collections.abc import Sequence
from typing import Literal

Wait = Literal[
    "frozen",
    "dirty-throttling",
    "swapping",
    "reclaim",
    "io.cost",
    "io.latency",
    "discards",
    "flush",
    "journal",
    "file-lock",
    "bitmap",
    "nfs",
    "queue",
    "page-fault",
    "io",
    "unnamed",
]

# Each follows "waits for".
WORDS: dict[Wait, str] = {
    "frozen": "a frozen filesystem",
    "dirty-throttling": "dirty pages to be written",
    "swapping": "swap",
    "reclaim": "memory to be freed",
    "io.cost": "its budget under io.cost",
    "io.latency": "its turn under io.latency",
    "discards": "discards",
    "flush": "a cache flush",
    "journal": "the journal",
    "file-lock": "a file's lock",
    "bitmap": "md's bitmap",
    "nfs": "the NFS server",
    "queue": "room in a device's queue",
    "page-fault": "a mapped page to be read",
    "io": "its reads or writes",
    "unnamed": "something too brief or unusual to name",
}

# The first that any frame matches.
_ANYWHERE: dict[Wait, str] = {
    "frozen": r"percpu_rwsem_wait|__percpu_down_read|rwsem_down_read_failed_percpu",
    "dirty-throttling": r"balance_dirty_pages",
    "swapping": r"do_swap_page|swap_read|swapin_readahead|shmem_swapin",
    "reclaim": r"try_to_free_|shrink_node|reclaim_throttle|_*mem_cgroup_handle_over_high|congestion_wait",
    "io.cost": r"ioc_rqos_throttle|blkcg_maybe_throttle",
    "io.latency": r"blkcg_iolatency_throttle",
    "discards": r"blkdev_issue_discard|(ext4|btrfs)_trim_fs|xfs_ioc_trim",
    "flush": r"blkdev_issue_flush|md_flush_request",
    "journal": r"_*jbd2_(log_wait|complete_transaction|journal_stop|journal_get_write)|wait_transaction_locked"
    r"|add_transaction_credits|ext4_fc_commit|xlog_(wait|cil_force|force|grant_head_wait)|xfs_log_force"
    r"|zil_commit|txg_wait|btrfs_(commit_transaction|sync_log)|wait_(log_commit|current_trans|for_commit)",
    "file-lock": r"xfs_ilock|btrfs_inode_lock|_*inode_dio_wait|locks_lock_inode_wait|flock_lock|fcntl_setlk",
    "bitmap": r"_*(md_)?bitmap_(unplug|startwrite|wait_writes)",
    "nfs": r"rpc_wait_bit|nfs4?_",
    "queue": r"blk_mq_get_tag|wbt_wait|raid5_get_active_stripe",
    "page-fault": r"filemap_fault",
    "io": r"_*iomap_dio_rw|_*blkdev_direct_IO|submit_bio_wait|blk_io_schedule|(folio_wait|wait_on_page)_|filemap_"
    r"|_*lock_page|_*wait_on_buffer|xfs_buf_iowait|generic_file_(buffered_)?read|zio_wait|io_schedule"
    r"|jbd2_journal_commit_transaction",
}
_PATTERNS = {wait: re.compile(pattern) for wait, pattern in _ANYWHERE.items()}
_SLEEPING_ON_A_LOCK = re.compile(r"rwsem_down_|call_rwsem|down_(read|write)")
_TAKES_A_FILES_LOCK = re.compile(r"(ext4|xfs|btrfs)_(file|dio|buffered)_\w*(write|read)")


def wait_in(frames: Sequence[str]) -> Wait:
    """The innermost frame comes first."""
    innermost = next((frame for frame in frames if not _SLEEPING_ON_A_LOCK.match(frame)), "")
    if _TAKES_A_FILES_LOCK.match(innermost):
        return "file-lock"
    return next((wait for wait, pattern in _PATTERNS.items() if any(map(pattern.match, frames))), "unnamed")
