#!/bin/sh
# Packs the built command with the Node.js that runs this script, for nodes that have none.
set -eu

version=$(node -p 'require("./package.json").version')
archive=release/startup-monitor-$version-linux-$(node -p process.arch).tar.gz
node=$(node -p process.execPath)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

cp -r dist "$stage/startup-monitor"
cp -r LICENSE README.md docs manifests "$stage/startup-monitor/"
install -D "$node" "$stage/startup-monitor/bin/node"
node_licence=$(dirname "$node")/../LICENSE
[ ! -f "$node_licence" ] || cp "$node_licence" "$stage/startup-monitor/bin/node.LICENSE"

mkdir -p release
tar --owner=0 --group=0 -C "$stage" -czf "$archive" startup-monitor
echo "$archive"
