#!/bin/bash
# Usage, as root: build-image.sh WHEELS OUTPUT [APT-SOURCES]
set -euo pipefail
wheels=$1 output=$2
shift 2
work=$(mktemp -d -p /var/tmp)
trap 'rm -rf --one-file-system "$work"' EXIT
chmod 755 "$work"
root=$work/root

packages=(
  linux-image-amd64 systemd-sysv udev dbus kmod tzdata iproute2 procps fdisk sudo qemu-guest-agent
  python3 python3-venv fio sysstat lvm2 thin-provisioning-tools mdadm cryptsetup-bin
  targetcli-fb open-iscsi nvme-cli xfsprogs e2fsprogs btrfs-progs
)
mmdebstrap --quiet --variant=apt --architectures=amd64 --include="${packages[*]}" bookworm "$root" "$@"

# The guest has no internet, so the worker's dependencies go in now. The worker comes from the dashboard.
cp -r "$wheels" "$root/wheels"
inside() { env -i PATH=/usr/sbin:/usr/bin chroot "$root" "$@"; }
inside python3 -m venv /opt/iostrata
inside sh -c '/opt/iostrata/bin/pip install --quiet --no-index --no-deps /wheels/*.whl && rm -r /wheels'
inside python3 -m compileall -q /usr/lib/python3.11 >/dev/null
printf '[global]\nno-index = true\ndisable-pip-version-check = true\n' >"$root/etc/pip.conf"

# Timers would disturb trials.
inside systemctl --quiet mask apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service \
  fstrim.timer dpkg-db-backup.timer mdcheck_start.timer mdcheck_continue.timer mdmonitor-oneshot.timer \
  getty.target rtslib-fb-targetctl.service

# A RAM disk shows CPU cost. A 100 ms disk shows queue limits, since its IOPS are depth ÷ latency.
printf 'brd\nscsi_debug\n' >"$root/etc/modules-load.d/lab.conf"
cat >"$root/etc/modprobe.d/lab.conf" <<'END'
options brd rd_nr=1 rd_size=655360
options scsi_debug dev_size_mb=384 ndelay=100000000
END
echo 'KERNEL=="sd?", ATTRS{model}=="scsi_debug*", SYMLINK+="disk/by-id/lab-100ms"' >"$root/etc/udev/rules.d/70-lab.rules"

cp -L "$root/vmlinuz" "$root/initrd.img" "$output/"
mke2fs -q -t ext4 -L lab-root -d "$root" "$output/root.img" 6G >/dev/null
chown --reference="$output" "$output"/*
