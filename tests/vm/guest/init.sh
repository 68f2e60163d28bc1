#!/busybox sh
# shellcheck shell=dash
# The guest's first process: assembles a root in memory, and hands it to systemd.
set -eu

share() {
  mkdir -p "$2"
  mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 "$1" "$2"
}

/busybox mkdir -p /bin /dev /proc /new
/busybox --install -s /bin
export PATH=/bin
mount -t devtmpfs none /dev
mount -t proc none /proc
for module in /*.ko; do insmod "$module"; done

# With swap at hand, a memory limit that allowed swapping would not bite.
mkswap /dev/vda
swapon /dev/vda

# pivot_root, which the sandbox needs, does not work from the initramfs.
mount -t tmpfs -o mode=755 root /new
cd /new
mkdir -p dev etc home proc root run srv sys usr var/lib var/log
mkdir -m 1777 tmp var/tmp
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
ln -s /run var/run

share usr /shares/usr
share etc /shares/etc
share system /shares/system
share project /new/mnt/project
share build /shares/build
mkdir mnt/build
cp -a /shares/build/bin /shares/build/libexec mnt/build
chmod -R a+rX mnt/build
mount -t overlay -o ro,lowerdir=/shares/system/usr:/shares/usr usr usr

# The host's own accounts and services stay out of /etc.
cp -a /shares/etc/ld.so.* /shares/etc/os-release /etc/. etc
mkdir etc/alternatives
mount -o bind /shares/etc/alternatives etc/alternatives
cp /arguments root
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
touch etc/.updated var/.updated
for unit in modprobe@ systemd-journal-flush systemd-random-seed systemd-sysusers systemd-update-utmp \
  systemd-tmpfiles-setup systemd-tmpfiles-setup-dev; do
  ln -s /dev/null "etc/systemd/system/$unit.service"
done
mkdir home/tester
chown 1500:1500 home/tester

umount /proc
mount -o move /dev dev
exec switch_root /new /usr/lib/systemd/systemd
