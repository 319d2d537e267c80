#!/bin/bash
# Installs what the tests need on Debian 12. Run it as root.
# adbd is only unpacked, never installed: its package would bring a service with an open shell.
# sshd is unpacked for the same reason, and so are the kernel and the programs of the virtual board.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
home=${XDG_CACHE_HOME:-$HOME/.cache}/hilbench

apt-get update -qq
apt-get install -y -qq --no-upgrade --no-install-recommends \
  adb busybox fuse3 iproute2 mksh openssh-client procps toybox util-linux \
  chromium gcc libc6-dev libvulkan1 mesa-vulkan-drivers python3 \
  qemu-user gcc-aarch64-linux-gnu gcc-arm-linux-gnueabihf libc6-dev-arm64-cross libc6-dev-armhf-cross \
  qemu-system-arm device-tree-compiler libelf1 make \
  libbrotli1 liblz4-1 libprotobuf32 libsystemd0 libwrap0 libzstd1

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 777 "$work"
cd "$work"

# Backports and arm64 get package lists of their own, so that the machine's stay as they are.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | sort -u | tail -n 1)
for suite in bookworm bookworm-backports; do
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
done >sources.list
mkdir -p lists/partial cache
own_lists=(
  -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=/nonexistent
  -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" -o APT::Architectures::=arm64
)
apt-get -qq "${own_lists[@]}" update

# unpack NAME PACKAGE...
unpack() {
  local destination=$home/$1
  shift
  [ ! -d "$destination" ] || return 0
  apt-get -qq "${own_lists[@]}" download "$@"
  rm -rf "$destination.part"
  mkdir -p "$destination.part"
  for package in *.deb; do dpkg-deb -x "$package" "$destination.part"; rm "$package"; done
  mv "$destination.part" "$destination"
}

# parts_of PACKAGE PATTERN: the packages that it depends on, as far as they match.
parts_of() { apt-cache "${own_lists[@]}" depends "$1" | grep -oP "Depends: <?\K$2[^:>]*"; }

unpack sshd openssh-server
unpack adbd {adbd,android-lib{base,boringssl,cutils,log}}/bookworm-backports
# The runtimes' WebGPU needs Mesa 25. The machine keeps Mesa 22, on which they fail as on a phone without a driver.
unpack mesa mesa-vulkan-drivers/bookworm-backports
unpack arm64 {dropbear-bin,libc6,libcrypt1,libgmp10,libtomcrypt1,libtommath1,mksh,toybox,zlib1g}:arm64

image=$(parts_of linux-image-arm64:arm64 linux-image-)
headers=${image/image/headers}
unpack kernel "$image:arm64" "$headers:arm64" $(parts_of "$headers:arm64" 'linux-(headers|kbuild)-')
# The headers name the place where they would have been installed.
sed -i "s| /usr/src| $home/kernel/usr/src|" "$home/kernel/usr/src/$headers/Makefile"

# The real llama-bench is conda-forge's. Without micromamba its test is skipped.
if command -v micromamba >/dev/null && [ ! -e "$home/bin/llama-bench" ]; then
  rm -rf "$home/llama"
  micromamba create -y -q -p "$home/llama" -c conda-forge 'llama.cpp=*=cpu*'
  mkdir -p "$home/bin"
  ln -sf "$home/llama/bin/llama-bench" "$home/bin/"
fi
