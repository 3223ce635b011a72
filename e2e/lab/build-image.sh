#!/bin/bash
# Usage, as root: build-image.sh RELEASE MIRROR WHEELS OUTPUT plain|zfs [PYTHON]
# PYTHON is a folder that becomes /opt/python, for a release whose own Python is too old for the worker.
set -euo pipefail
release=$1 mirror=$2 wheels=$3 output=$4 flavour=$5 python=${6:-}
work=$(mktemp -d -p /var/tmp)
trap 'rm -rf --one-file-system "$work"' EXIT
chmod 755 "$work"
root=$work/root

packages=(
  linux-image-amd64 systemd-sysv udev dbus kmod tzdata iproute2 procps fdisk sudo qemu-guest-agent
  python3 python3-venv fio sysstat lvm2 dmeventd thin-provisioning-tools mdadm cryptsetup-bin
  targetcli-fb open-iscsi nvme-cli xfsprogs e2fsprogs btrfs-progs nfs-kernel-server sg3-utils
)
# Debian 13 is the first whose Compose reads docker-compose.yml.
[ "$release" != trixie ] || packages+=(docker.io docker-cli docker-compose drbd-utils)
[ "$release-$flavour" != bookworm-plain ] || packages+=(postgresql)
hooks=()
# The module is compiled once the headers are there.
[ "$flavour" != zfs ] || hooks+=(
  --customize-hook='chroot "$1" apt-get -qq -o APT::Sandbox::User=root install linux-headers-amd64 >/dev/null'
  --customize-hook='chroot "$1" apt-get -qq -o APT::Sandbox::User=root install zfs-dkms zfsutils-linux >/dev/null'
)
# multipath-tools is left packed, for the one test that wants it: its daemon and rules would claim other tests' disks.
# The initramfs is made once, at the end, and not again for each package that adds to it.
mmdebstrap --quiet --variant=apt --architectures=amd64 --include="${packages[*]}" \
  --dpkgopt='force-unsafe-io' --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/doc/*' \
  --essential-hook='chroot "$1" dpkg-divert --quiet --add --local --rename /usr/sbin/update-initramfs' \
  --essential-hook='mkdir "$1/etc/postgresql-common"; echo create_main_cluster = false >"$1/etc/postgresql-common/createcluster.conf"' \
  --essential-hook='ln -s /bin/true "$1/usr/sbin/update-initramfs"' \
  --customize-hook='chroot "$1" sh -c "cd /opt && apt-get -qq -o APT::Sandbox::User=root download multipath-tools"' \
  "${hooks[@]}" "$release" "$root" "deb $mirror $release main contrib"
inside() { env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot "$root" "$@"; }
rm "$root/usr/sbin/update-initramfs"
inside dpkg-divert --quiet --remove --local --rename /usr/sbin/update-initramfs

if [ -n "$python" ]; then
  cp -a "$python" "$root/opt/python"
  ln -s /opt/python/bin/python3.11 "$root/usr/local/bin/"
fi
# Installing under emulation takes minutes, so the worker's dependencies go in now. The worker comes from the dashboard.
cp -r "$wheels" "$root/wheels"
inside "${python:+/opt/python/bin/}python3" -m venv /opt/iostrata
inside /opt/iostrata/bin/pip install --quiet --no-index --find-links /wheels --requirement /wheels/requirements.lock
rm -r "$root/wheels"
inside /opt/iostrata/bin/python -c 'import compileall, os; compileall.compile_dir(os.path.dirname(os.__file__), quiet=2)'

# Timers would disturb trials.
inside systemctl --quiet mask apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service \
  fstrim.timer dpkg-db-backup.timer mdcheck_start.timer mdcheck_continue.timer mdmonitor-oneshot.timer \
  getty.target rtslib-fb-targetctl.service postgresql.service
inside systemctl --quiet disable nfs-server.service nfs-client.target rpcbind.service
inside systemctl --quiet enable rpcbind.socket
[ "$release" != trixie ] || inside systemctl --quiet disable docker.service docker.socket containerd.service

# A RAM disk shows CPU cost. A 100 ms disk shows queue limits, since its IOPS are depth ÷ latency.
printf 'brd\nscsi_debug\n' >"$root/etc/modules-load.d/lab.conf"
cat >"$root/etc/modprobe.d/lab.conf" <<'END'
options brd rd_nr=1 rd_size=655360
options scsi_debug dev_size_mb=384 ndelay=100000000
END
cat >"$root/etc/udev/rules.d/70-lab.rules" <<'END'
ENV{DEVTYPE}!="disk", GOTO="lab_end"
KERNEL=="sd?", ATTRS{model}=="scsi_debug*", SYMLINK+="disk/by-id/lab-100ms"
KERNEL=="sd?", ATTRS{model}=="QEMU*", SYMLINK+="disk/by-id/lab-lun"
KERNEL=="nvme?n?", ATTRS{serial}=="lab-4kn*", SYMLINK+="disk/by-id/lab-4kn"
KERNEL=="nvme?n?", ATTRS{serial}=="lab-dual*", SYMLINK+="disk/by-id/lab-dual"
LABEL="lab_end"
END

# It need only find the root, and a small one boots sooner.
printf 'MODULES=list\nCOMPRESS=gzip\n' >"$root/etc/initramfs-tools/conf.d/lab"
printf 'virtio_pci\nvirtio_blk\next4\ncrc32c_generic\n' >>"$root/etc/initramfs-tools/modules"
kernel=$(basename "$root"/lib/modules/*)
mv "$root/usr/share/initramfs-tools/hooks" "$work/hooks"
mkdir "$root/usr/share/initramfs-tools/hooks"
cp -a "$work"/hooks/{klibc-utils,kmod,udev} "$root/usr/share/initramfs-tools/hooks/"
rm -f "$root"/usr/share/initramfs-tools/scripts/*/{iscsi,lvm2,mdadm,btrfs}
inside mkinitramfs -o /initrd "$kernel"
mv "$root/initrd" "$output/initrd.img"
cp "$root/boot/vmlinuz-$kernel" "$output/vmlinuz"
# Debian 11's tools know none of the newer features.
mke2fs -q -t ext4 -O ^orphan_file,^metadata_csum_seed -L lab-root -d "$root" "$output/root.img" 12G >/dev/null
chown --reference="$output" "$output"/*
