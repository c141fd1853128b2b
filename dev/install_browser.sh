#!/usr/bin/env bash
# Gets a Chromium for the page's tests. They are skipped where none can be had, so a failure here is not fatal.

# Ubuntu's is a snap, which cannot read the tests' files.
if command -v chromium | grep -qv ^/snap/; then
    exit 0
elif [ "$(id -u)" = 0 ] && grep -qx ID=debian /etc/os-release; then
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium
else
    playwright install --only-shell chromium
fi || echo "Chromium could not be installed, so the page's tests will be skipped" >&2
