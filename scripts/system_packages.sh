#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that the build, the tests, Open3D and MuJoCo lack.
set -euo pipefail
wanted=(cmake g++ iproute2 libegl1 libgl1 libgl1-mesa-dri libgomp1 libusb-1.0-0)
"$1" -c 'import ensurepip' 2>/dev/null || wanted+=(python3-venv)
[ -f "$("$1" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] ||
  wanted+=(python3-dev)

if ! command -v apt-get >/dev/null; then
  echo "This system has no apt-get. It needs its own equivalents of: ${wanted[*]}"
  exit 0
fi
missing=()
for package in "${wanted[@]}"; do
  [[ $(dpkg-query -Wf '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] ||
    missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing system packages: ${missing[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
[ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
