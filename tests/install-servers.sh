#!/usr/bin/env bash
# Installs the real servers that the tests start on loopback. A test whose server is missing is skipped, except in CI.
set -euo pipefail
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
export PATH="$tools/bin:$tools/sbin:$PATH"

if [ ! -x "$tools/bin/mediamtx" ] || [ ! -x "$tools/bin/ntfy" ] || [ ! -x "$tools/bin/geckodriver" ]; then
  if conda=$(command -v micromamba || command -v mamba || command -v conda); then
    action=$([ -d "$tools/conda-meta" ] && echo install || echo create)
    "$conda" "$action" --quiet --yes --prefix "$tools" --override-channels --channel conda-forge mediamtx=1.17.1 mosquitto ntfy geckodriver
  else
    echo "micromamba is not installed, so MediaMTX, Mosquitto and ntfy are not either." >&2
  fi
fi

# conda-forge's Prometheus has no promtool. Debian's packages are only unpacked, so that no service is started.
# Newer releases have promtool in a package of its own.
if [ ! -x "$tools/bin/promtool" ] && command -v apt-get >/dev/null; then
  scratch=$(mktemp -d)
  trap 'rm -r "$scratch"' EXIT
  mkdir -p "$scratch/lists/partial" "$tools/bin"
  apt=(apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o Dir::Cache="$scratch" -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  (cd "$scratch" && "${apt[@]}" download prometheus && { "${apt[@]}" download promtool 2>/dev/null || true; })
  for package in "$scratch"/*.deb; do dpkg --extract "$package" "$scratch/files"; done
  cp "$scratch/files/usr/bin/prometheus" "$scratch/files/usr/bin/promtool" "$tools/bin/"
fi

missing=()
command -v systemd-analyze >/dev/null || missing+=(systemd)
command -v chromium >/dev/null || missing+=(chromium)
command -v chromedriver >/dev/null || missing+=(chromium-driver)
command -v firefox-esr >/dev/null || missing+=(firefox-esr)
command -v nginx >/dev/null || [ -x /usr/sbin/nginx ] || missing+=(nginx-light)
command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || missing+=(postgresql)
if [ ${#missing[@]} -gt 0 ]; then
  if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get -qq install --yes --no-install-recommends "${missing[@]}" >/dev/null
  else
    echo "Install ${missing[*]} to run the tests that need them." >&2
  fi
fi
