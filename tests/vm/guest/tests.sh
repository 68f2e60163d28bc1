#!/bin/sh
# The guest's one service: runs pytest with the host's arguments, and reports how it ended.
cd /mnt/project || exit
# shellcheck source=/dev/null
. /root/arguments
export CI=true LANG=C.UTF-8 POLICYC_BUILD=/mnt/build PYTHONPATH=tests/system PYTHONUNBUFFERED=1
echo "vm: Linux $(uname -r), $(systemctl --version | head -n 1)"
/usr/bin/python3 -m pytest -p no:cacheprovider --color=no "$@"
echo "$?" >/dev/ttyS2
