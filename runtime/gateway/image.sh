#!/usr/bin/env bash
# Makes the gateway's OCI image from policyc's .deb, with no container engine:
#   image.sh PACKAGE.deb ARCHIVE.tar [EXTRA_DEBIAN_PACKAGE...]
# The image in the archive is tagged with the package's version.
set -euo pipefail

if (($# < 2)); then
  echo "usage: image.sh PACKAGE.deb ARCHIVE.tar [EXTRA_DEBIAN_PACKAGE...]" >&2
  exit 2
fi
package=$1 archive=$2 extras=("${@:3}")
for name in "${extras[@]}"; do
  if [[ ! $name =~ ^[a-z0-9][a-z0-9.+-]+$ ]]; then
    echo "image: '$name' is not the name of a Debian package" >&2
    exit 2
  fi
done
version=$(dpkg-deb --field "$package" Version)
architecture=$(dpkg-deb --field "$package" Architecture)
# Only the names are needed here, since dpkg checks the versions when it installs the package.
depends=$(dpkg-deb --field "$package" Depends | sed -E 's/\([^)]*\)//g; s/\|[^,]*//g')

# It lies beside the archive, so that the finished archive appears in one rename.
mkdir -p "$(dirname "$archive")"
scratch=$(mktemp -d "$archive.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

# mmdebstrap reads none of this machine's apt settings, but needs those that say how to reach Debian's mirror.
apt-config dump | sed -nE '/^Acquire::(https?::|Check-|Retries)/Ip' >"$scratch/apt.conf"

# What mmdebstrap copies from this machine or writes about it. A container runtime supplies the first two.
traces='etc/resolv.conf etc/hostname etc/apt/apt.conf.d/99mmdebstrap var/log/apt var/log/*.log'

# tini is pid 1, and reaps the processes that a killed policyrun leaves behind.
mmdebstrap --mode=unshare --variant=apt --format=tar --architectures="$architecture" --skip=output/dev \
  --aptopt="$scratch/apt.conf" \
  --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/info/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-include=/usr/share/man/man[1-9]' \
  --include="$depends libpq5 ca-certificates python3 tini ${extras[*]}" \
  --customize-hook="upload ${package@Q} /policyc.deb" \
  --customize-hook="chroot \"\$1\" sh -ec 'dpkg --install policyc.deb; rm -rf policyc.deb $traces'" \
  bookworm - \
  'deb http://deb.debian.org/debian bookworm main' \
  'deb http://deb.debian.org/debian bookworm-updates main' \
  'deb http://deb.debian.org/debian-security bookworm-security main' >"$scratch/root.tar"

image=$scratch/layout:$version
umoci init --layout "$scratch/layout"
umoci new --image "$image"
umoci raw add-layer --image "$image" --history.created_by "Debian 12, policyc $version ${extras[*]}" "$scratch/root.tar"
umoci config --image "$image" --no-history --os linux --architecture "$architecture" \
  --config.entrypoint tini --config.entrypoint -- --config.cmd policygate --config.cmd --help \
  --config.env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin --config.env LANG=C.UTF-8 \
  --config.label org.opencontainers.image.title=policyc --config.label "org.opencontainers.image.version=$version"
umoci gc --layout "$scratch/layout"
tar -cf "$scratch/archive.tar" -C "$scratch/layout" --owner=0 --group=0 --numeric-owner --mode=a+rX \
  oci-layout index.json blobs
mv "$scratch/archive.tar" "$archive"
echo "image: wrote $archive, tagged $version"
