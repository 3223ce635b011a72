"""QEMU guests with a real kernel, LVM and iSCSI, for machines that lack them or have no spare disk."""
