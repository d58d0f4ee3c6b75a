#!/bin/bash
# Runs tests on other versions than those of .ci/run, which it installs from conda-forge into folders of their own.
set -euo pipefail
cd "$(dirname "$0")/.."

kubernetes_versions=(1.29.4 1.31.4)
node_version=24
declare -A files_of=(
  [fallback]="test/node/guard.test.js test/node/revisions.test.js"
  [rescue]="test/node/rescue.test.js"
  [rehearsal]="test/node/rehearsal.test.js"
)
node_packages=(containerd runc buildah etcd-server etcd-client busybox-static iproute2 e2fsprogs curl openssl procps ansible-core)
installed=${XDG_CACHE_HOME:-$HOME/.cache}/startup-monitor
failed=()

usage() {
  cat >&2 <<END
Usage: npm run test:versions -- [nodejs | VERSION [fallback | rescue | rehearsal]]
  nodejs    the quick tests on Node.js $node_version
  VERSION   the real-node tests, or one part of them, on a release of Kubernetes such as ${kubernetes_versions[0]}
With no argument, it runs the quick tests, and then Kubernetes ${kubernetes_versions[*]}.
END
  exit 2
}

on_nodejs() {
  local folder
  folder=$(scripts/install-nodejs.sh)
  "$folder/node" --version
  PATH=$folder:$PATH npm test || failed+=("Node.js $node_version")
}

on_kubernetes() {
  local version=$1 files=$2 prefix=$installed/kubernetes-$1
  if ! dpkg -s "${node_packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${node_packages[@]}" >/dev/null
  fi
  [[ -x $prefix/bin/kubelet ]] ||
    micromamba create -q -y -p "$prefix" -c conda-forge kubernetes-{server,node,client}="$version"
  "$prefix/bin/kubelet" --version
  PATH=$prefix/bin:$PATH npm run test:node -- $files || failed+=("Kubernetes $version")
}

[[ -d node_modules ]] || npm ci
if (($# == 0)); then
  on_nodejs
  for version in "${kubernetes_versions[@]}"; do on_kubernetes "$version" "${files_of[*]}"; done
elif [[ $* == nodejs ]]; then
  on_nodejs
elif [[ $# == 1 && $1 =~ ^1\.[0-9]+\.[0-9]+$ ]]; then
  on_kubernetes "$1" "${files_of[*]}"
elif [[ $# == 2 && $1 =~ ^1\.[0-9]+\.[0-9]+$ && -v files_of[$2] ]]; then
  on_kubernetes "$1" "${files_of[$2]}"
else
  usage
fi

for each in "${failed[@]}"; do echo "Tests failed on $each." >&2; done
((${#failed[@]} == 0))
