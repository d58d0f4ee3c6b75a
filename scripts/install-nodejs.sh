#!/bin/bash
# Installs Node.js 24 from conda-forge, unless it is there, and prints a folder that holds only its `node`.
set -euo pipefail

prefix=$HOME/.cache/startup-monitor/nodejs-24
[[ -x $prefix/bin/node ]] || micromamba create -q -y -p "$prefix" -c conda-forge nodejs=24 >&2
# Its bin/ has other programs too, such as an openssl that would hide the machine's.
mkdir -p "$prefix/node-alone"
ln -sf ../bin/node "$prefix/node-alone/node"
echo "$prefix/node-alone"
