#!/bin/bash
# Installs what the tests need on Debian 12. Run it as root.
# adbd is only unpacked, never installed: its package would bring a service with an open shell.
# sshd is unpacked for the same reason.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
home=${XDG_CACHE_HOME:-$HOME/.cache}/hilbench

apt-get update -qq
apt-get install -y -qq --no-upgrade --no-install-recommends \
  adb busybox fuse3 iproute2 mksh openssh-client procps toybox util-linux \
  chromium gcc libc6-dev libvulkan1 mesa-vulkan-drivers python3 \
  qemu-user gcc-aarch64-linux-gnu gcc-arm-linux-gnueabihf libc6-dev-arm64-cross libc6-dev-armhf-cross \
  libbrotli1 liblz4-1 libprotobuf32 libsystemd0 libwrap0 libzstd1

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 777 "$work"
cd "$work"

unpack() {
  local destination=$1
  rm -rf "$destination.part"
  mkdir -p "$destination.part"
  for package in *.deb; do dpkg-deb -x "$package" "$destination.part"; rm "$package"; done
  mv "$destination.part" "$destination"
}

if [ ! -d "$home/sshd" ]; then
  apt-get download -qq openssh-server
  unpack "$home/sshd"
fi

if [ ! -d "$home/adbd" ]; then
  # Backports get a source list of their own, so that the machine's stays as it is.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | sort -u | tail -n 1)
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm-backports main" >backports.list
  mkdir -p lists/partial cache
  backports() {
    apt-get -qq -o Dir::Etc::SourceList="$work/backports.list" -o Dir::Etc::SourceParts=/nonexistent \
      -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" "$@"
  }
  backports update
  backports download -t bookworm-backports adbd android-libbase android-libboringssl android-libcutils android-liblog
  unpack "$home/adbd"
fi
