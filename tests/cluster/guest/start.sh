#!/bin/sh
# The guest's one service: makes the guest fit to be a node, runs the scenario, and reports how it ended.
prepare() {
  for share in tools given; do
    mkdir "/mnt/$share"
    mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 "$share" "/mnt/$share" || return
  done
  # The images, the volumes and the databases lie on a real file system, as on a real node.
  modprobe -a crc32c_generic ext4 &&
    mount -t ext4 /dev/vdb /var/lib &&
    swapoff /dev/vda &&
    echo node >/proc/sys/kernel/hostname &&
    echo 1 >/proc/sys/net/ipv4/ip_forward &&
    touch /etc/resolv.conf
}

export LANG=C.UTF-8 PATH="/mnt/tools:/mnt/build/bin:$PATH" PYTHONUNBUFFERED=1 HOME=/root
# Under emulation, Go's garbage collector takes much of the time that Kubernetes needs to start.
export GOGC=400
prepare && /usr/bin/python3 /mnt/project/tests/cluster/scenario.py
echo "$?" >/dev/ttyS2
