#!/bin/bash
# Usage: build-kernel.sh OUTPUT
# Debian's kernels lack io.latency. This builds a small one that has it from Debian's source, with no modules.
set -euo pipefail
output=$1
work=$(mktemp -d -p /var/tmp)
trap 'rm -rf --one-file-system "$work"' EXIT
cd "$work"

apt-get -qq -o APT::Sandbox::User=root download "$(apt-cache depends linux-source | grep -om1 'linux-source-[0-9.]*')"
dpkg-deb --extract linux-source-*.deb package
tar -xf package/usr/src/linux-source-*.tar.xz --strip-components=1

options=(
  64BIT SMP ACPI PCI PCI_MSI HIGH_RES_TIMERS NO_HZ_IDLE SERIAL_8250 SERIAL_8250_CONSOLE BLK_DEV_INITRD RD_GZIP
  BINFMT_ELF BINFMT_SCRIPT DEVTMPFS TMPFS TMPFS_POSIX_ACL INOTIFY_USER EXT4_FS SECCOMP SYSVIPC NET UNIX INET NETDEVICES
  NET_CORE VIRTIO_MENU VIRTIO_PCI BLK_DEV VIRTIO_BLK VIRTIO_NET VIRTIO_CONSOLE HW_RANDOM HW_RANDOM_VIRTIO
  CGROUPS MEMCG BLK_CGROUP BLK_DEV_THROTTLING BLK_CGROUP_IOCOST BLK_CGROUP_IOLATENCY MD BLK_DEV_DM
  TASKSTATS TASK_XACCT TASK_IO_ACCOUNTING PSI STACKTRACE
)
printf 'CONFIG_%s=y\n' "${options[@]}" >lab.config
make --silent KCONFIG_ALLCONFIG=lab.config allnoconfig
make --silent --jobs "$(nproc)" bzImage
cp arch/x86/boot/bzImage "$output"
